/*
 * step_clock SECONDS COMMAND...
 * Steps the machine's clock by that much every millisecond while the command runs, and then undoes
 * the steps. Only for the guest.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/timex.h>
#include <sys/wait.h>
#include <unistd.h>

static void step(long seconds)
{
    if (adjtimex(&(struct timex){.modes = ADJ_SETOFFSET, .time.tv_sec = seconds}) < 0) {
        perror("adjtimex");
        exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3 || !getenv("SWTRACE_TEST_GUEST")) {
        fputs("usage, in the guest alone: step_clock SECONDS COMMAND...\n", stderr);
        return 2;
    }
    long seconds = strtol(argv[1], NULL, 10), total = 0;
    pid_t child = fork();
    if (!child) {
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    int status = 1;
    for (; child > 0 && !waitpid(child, &status, WNOHANG); total += seconds) {
        step(seconds);
        usleep(1000);
    }
    step(-total);
    return status != 0;
}
