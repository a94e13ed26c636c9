/*
 * leader exit: the first thread ends, and another obeys lines of input as `deployed` does.
 * leader exec COMMAND...: a second thread runs the command from inside a span.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "swtrace.h"

static pthread_t first;

void work_a_while(void);

__attribute__((noinline)) void work_a_while(void)
{
    SWTRACE_SPAN("round");
    int rounds = 0;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; rounds++ < 200 || clock() < end;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

static void *outlive(void *unused)
{
    pthread_join(first, NULL);
    for (char line[16]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);) {
        if (*line == 'q')
            break;
        work_a_while();
    }
    exit(0);
    return unused;
}

static void *replace(void *command)
{
    SWTRACE_SPAN("replacing");
    usleep(1000);
    execvp(*(char **)command, command);
    exit(127);
}

int main(int argc, char **argv)
{
    pthread_t second;
    first = pthread_self();
    pthread_create(&second, NULL, argc > 2 ? replace : outlive, argv + 2);
    if (argc > 2)
        pthread_join(second, NULL);
    pthread_exit(NULL);
}
