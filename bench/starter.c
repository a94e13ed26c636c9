/* starter COUNT PROGRAM: prints the median microseconds that the program takes, from fork to exit.
 */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/median.h"

#define MOST_STARTS 10000

int main(int argc, char **argv)
{
    static double times[MOST_STARTS];
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_STARTS)
        errx(2, "arguments: COUNT PROGRAM");
    for (long i = 0; i < count; i++) {
        double start = now();
        pid_t child;
        int status;
        if (posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ) ||
            waitpid(child, &status, 0) < 0 || status)
            errx(1, "%s has failed", argv[2]);
        times[i] = now() - start;
    }
    printf("%.2f\n", median(times, count) / 1000);
    return 0;
}
