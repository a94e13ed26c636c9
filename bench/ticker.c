/*
 * ticker [lock]: a server that writes a span every millisecond. For each line on its input it
 * prints the microseconds of CPU time of its longest marker since the line before, and those of a
 * page fault.
 */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <swtrace.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/median.h"

#define PAGES 256

static double page_fault(void)
{
    size_t page = getpagesize();
    munlockall();
    volatile char *pages =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < PAGES; i++)
        pages[i * page] = 1;
    double cost = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / PAGES;
    munmap((void *)pages, PAGES * page);
    return cost;
}

int main(int argc, char **argv)
{
    (void)argv;
    double longest = 0, fault = page_fault();
    if (argc > 1 && mlockall(MCL_CURRENT | MCL_FUTURE))
        err(1, "mlockall");
    for (char line[16];;) {
        double start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        SWTRACE_BEGIN("tick");
        double middle = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        SWTRACE_END();
        double begin = middle - start, end = clock_ns(CLOCK_THREAD_CPUTIME_ID) - middle;
        longest = begin > longest ? begin : longest;
        longest = end > longest ? end : longest;
        if (!poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1))
            continue;
        if (read(STDIN_FILENO, line, sizeof line) <= 0)
            return 0;
        printf("%.2f %.3f\n", longest / 1000, fault / 1000);
        fflush(stdout);
        longest = 0;
    }
}
