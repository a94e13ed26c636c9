/*
 * relay PORT BYTES [stall]: prints a loopback port, and passes one connection from there to PORT.
 * After BYTES from PORT, or at SIGUSR1, it cuts the connection; with `stall` it only falls silent.
 */
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t cut;

static void on_signal(int signal)
{
    cut = signal;
}

static ssize_t pass(int from, int to)
{
    char data[16 << 10];
    ssize_t size = read(from, data, sizeof data);
    if (size <= 0 || send(to, data, size, MSG_NOSIGNAL) != size)
        exit(0);
    return size;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    signal(SIGUSR1, on_signal);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), server = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, any, length) || listen(listener, 1) || getsockname(listener, any, &length))
        return 1;
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);

    int client = accept(listener, NULL, NULL);
    address.sin_port = htons(strtol(argv[1], NULL, 10));
    if (client < 0 || connect(server, any, length))
        return 1;
    for (long left = strtol(argv[2], NULL, 10); left > 0 && !cut;) {
        struct pollfd fds[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
        poll(fds, 2, 50);
        if (fds[0].revents)
            pass(client, server);
        if (fds[1].revents)
            left -= pass(server, client);
    }
    if (argc > 3)
        pause();
    return 0;
}
