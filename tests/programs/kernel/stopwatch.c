/*
 * Times a function with two plain hooks and with the clock. For each call it prints the clock
 * before and after the first hook, and before and after the second.
 */
#include <inttypes.h>
#include <stdio.h>
#include <swtrace.h>
#include <time.h>

#define CALLS 200

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void work(uint64_t until)
{
    while (now() < until)
        continue;
}

int main(void)
{
    static uint64_t times[CALLS][4];
    for (uint64_t i = 0; i < CALLS; i++) {
        times[i][0] = now();
        SWTRACE_HOOK(0x77, 1, i);
        times[i][1] = now();
        work(times[i][1] + 1000 * i);
        times[i][2] = now();
        SWTRACE_HOOK(0x77, 2, i);
        times[i][3] = now();
    }
    for (int i = 0; i < CALLS; i++)
        printf("%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", times[i][0], times[i][1],
               times[i][2], times[i][3]);
    return 0;
}
