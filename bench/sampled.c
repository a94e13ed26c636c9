/*
 * sampled bare|timer ROUNDS: prints the percentage of its time that it loses to interrupts, in the
 * median round. With `timer`, a perf timer at 997 Hz runs and stores nothing.
 *
 * Two runs of the same work differ by more than the 1% in question. So it reads the clock without
 * pause, under a stack of some depth, and adds up the gaps.
 */
// build: -fomit-frame-pointer
#include <err.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "bench/median.h"

#define RATE 997
#define ROUND_NS 20060181 /* 20 periods, so that every round has as many ticks */
#define SHORTEST_GAP_NS 400
#define MOST_ROUNDS 1000
#define DEPTH 20
#define FRAME_BYTES 128

__attribute__((noinline)) static long lost_in_a_round(int depth)
{
    volatile char frame[FRAME_BYTES] = {0};
    if (depth)
        return lost_in_a_round(depth - 1) + frame[depth];
    long lost = 0;
    for (long last = (long)now(), end = last + ROUND_NS, time; last < end; last = time) {
        time = (long)now();
        if (time - last >= SHORTEST_GAP_NS)
            lost += time - last;
    }
    return lost;
}

int main(int argc, char **argv)
{
    long rounds = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (rounds < 1 || rounds > MOST_ROUNDS)
        errx(2, "arguments: bare|timer ROUNDS");
    struct perf_event_attr timer = {.size = sizeof timer,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .freq = 1,
                                    .sample_freq = RATE};
    if (!strcmp(argv[1], "timer") && syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0) < 0)
        err(1, "cannot start a perf timer");
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}))
        warn("cannot run in real time, so other threads' turns count as gaps too");
    double lost[MOST_ROUNDS];
    for (long round = 0; round < rounds; round++)
        lost[round] = (double)lost_in_a_round(DEPTH);
    printf("%.3f\n", 100 * median(lost, rounds) / ROUND_NS);
    return 0;
}
