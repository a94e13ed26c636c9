/* Waits for a server in another process. It answers at once, unless it is asked to be slow. */
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "planted.h"

#define SLOW 2
#define DECOYS 3

static struct {
    int in, out;
} client, server;
static int decoys[DECOYS], poller;

static void serve(void)
{
    for (uint64_t question; read(server.in, &question, sizeof question) > 0;) {
        if (question == SLOW)
            rebuild_index();
        MUST(write(server.out, &question, sizeof question));
    }
}

static void start_server(const char *cause, const char *lead)
{
    expect_root(cause, lead, "database", start_process("database", serve));
}

static void ask(bool is_slow)
{
    MUST(write(client.out, &(uint64_t){is_slow ? SLOW : 1}, sizeof(uint64_t)));
}

static void take_answer(void)
{
    MUST(read(client.in, &(uint64_t){0}, sizeof(uint64_t)));
}

static void query(bool is_slow)
{
    ask(is_slow);
    take_answer();
}

/* Leaves the address at which the server listens in `address`. */
static void connect_pair(int type, void *address, socklen_t size)
{
    struct sockaddr_storage own;
    socklen_t own_size = sizeof own;
    int family = ((struct sockaddr *)address)->sa_family, listener = socket(family, type, 0);
    MUST(bind(listener, address, size));
    MUST(getsockname(listener, address, &size));
    MUST(type == SOCK_STREAM ? listen(listener, 1) : 0);
    client.in = client.out = socket(family, type, 0);
    MUST(connect(client.in, address, size));
    MUST(getsockname(client.in, (void *)&own, &own_size));
    MUST(type == SOCK_STREAM ? 0 : connect(listener, (void *)&own, own_size));
    server.in = server.out = type == SOCK_STREAM ? accept(listener, NULL, NULL) : listener;
}

static void open_ipv4(int type)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    connect_pair(type, &address, sizeof address);
    SET(truth.waited_for, "127.0.0.1:%d", ntohs(address.sin_port));
    start_server("socket", "for the connection to");
}

static void open_tcp(void)
{
    open_ipv4(SOCK_STREAM);
}

static void open_udp(void)
{
    open_ipv4(SOCK_DGRAM);
}

static void open_tcp6(void)
{
    struct sockaddr_in6 address = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    connect_pair(SOCK_STREAM, &address, sizeof address);
    SET(truth.waited_for, "[::1]:%d", ntohs(address.sin6_port));
    start_server("socket", "for the connection to");
}

static void open_unix(void)
{
    struct sockaddr_un address = {AF_UNIX, "database.socket"};
    unlink(address.sun_path);
    connect_pair(SOCK_STREAM, &address, sizeof address);
    SET(truth.waited_for, "database.socket");
    start_server("socket", "for socket");
}

static void open_pipe_pair(int *in, int *out)
{
    int ends[2];
    MUST(pipe(ends));
    *in = ends[0];
    *out = ends[1];
}

static void expect_pipe(int descriptor)
{
    struct stat status;
    MUST(fstat(descriptor, &status));
    SET(truth.waited_for, "pipe:[%lu]", status.st_ino);
}

static void open_pipes(void)
{
    open_pipe_pair(&server.in, &client.out);
    open_pipe_pair(&client.in, &server.out);
    expect_pipe(client.in);
    start_server("pipe", "for pipe");
}

static void open_fifo(void)
{
    unlink("answers");
    MUST(mkfifo("answers", 0644));
    open_pipe_pair(&server.in, &client.out);
    client.in = server.out = create_file("answers", 0);
    start_server("pipe", "for pipe");
}

static void open_eventfds(void)
{
    server.in = client.out = eventfd(0, 0);
    client.in = server.out = eventfd(0, 0);
    start_server("pipe", "for an eventfd");
}

static void drain_pipe_late(void)
{
    static char room[1 << 16];
    rebuild_index();
    MUST(read(server.in, room, sizeof room));
    pause();
}

static void before_full_pipe(void)
{
    static const char filler[1 << 16];
    open_pipe_pair(&server.in, &client.out);
    MUST(write(client.out, filler, sizeof filler));
    expect_pipe(client.out);
    expect_root("pipe", "in write\\(\\).* for pipe", "logger",
                start_process("logger", drain_pipe_late));
}

static void write_log(bool is_slow)
{
    if (is_slow)
        ask(is_slow);
}

/* The one descriptor that becomes ready is among others that never do, such as a FIFO without a
 * writer. */
static void open_decoys(void)
{
    poller = epoll_create1(0);
    unlink("control");
    MUST(mkfifo("control", 0644));
    decoys[0] = open("control", O_RDONLY | O_NONBLOCK);
    for (int i = 0, unused; i < DECOYS; i++) {
        if (i)
            open_pipe_pair(&decoys[i], &unused);
        MUST(epoll_ctl(poller, EPOLL_CTL_ADD, decoys[i], &(struct epoll_event){.events = EPOLLIN}));
    }
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, client.in, &(struct epoll_event){.events = EPOLLIN}));
}

static void open_polled_tcp(void)
{
    open_tcp();
    open_decoys();
}

static void open_polled_pipes(void)
{
    open_pipes();
    open_decoys();
}

static void open_polled_unix(void)
{
    int lower = dup(0); /* for the FIFO, so that select comes to that first */
    open_unix();
    close(lower);
    open_decoys();
}

static void query_by_epoll(bool is_slow)
{
    ask(is_slow);
    MUST(epoll_wait(poller, &(struct epoll_event){0}, 1, -1));
    take_answer();
}

static void query_by_poll(bool is_slow)
{
    struct pollfd all[] = {{decoys[0], POLLIN, 0}, {client.in, POLLIN, 0}, {decoys[1], POLLIN, 0}};
    ask(is_slow);
    MUST(poll(all, 3, -1));
    take_answer();
}

static void query_by_select(bool is_slow)
{
    fd_set all;
    FD_ZERO(&all);
    FD_SET(client.in, &all);
    FD_SET(decoys[0], &all);
    ask(is_slow);
    MUST(select(FD_SETSIZE, &all, NULL, NULL, NULL));
    take_answer();
}
