/*
 * Times single spans with pauses between them, as a server writes them: the same for swtrace and
 * its peer. Prints the nanoseconds by which the median span exceeds the median empty timing.
 */
#pragma once

#include <semaphore.h>
#include <unistd.h>

#include "bench/loop.h"

#define SPARSE_TURNS 1000
#define SPIN_NS 300000
#define SLEEP_US 500

/* Not the kernel's clock, whose code and data this would keep warm for a tracer that uses it. */
static inline uint64_t ordered_cycles(void)
{
    uint64_t low, high = 0;
#ifdef __x86_64__
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high)::"memory");
#else
    __asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(low)::"memory");
#endif
    return high << 32 | low;
}

#define TIMED(name, ...)                               \
    static __attribute__((noinline)) double name(void) \
    {                                                  \
        uint64_t start = ordered_cycles();             \
        __VA_ARGS__;                                   \
        return (double)(ordered_cycles() - start);     \
    }

TIMED(time_nothing, (void)0)

struct sparse {
    const char *pause;
    double (*time_span)(void);
    sem_t *own_turn, *other_turn;
    double cycles;
};

static void *time_spans(void *context)
{
    struct sparse *sparse = (struct sparse *)context;
    double spans[SPARSE_TURNS], nothings[SPARSE_TURNS];
    for (int i = 0; i < 2 * SPARSE_TURNS; i++) {
        if (!strcmp(sparse->pause, "turns")) {
            sem_post(sparse->other_turn);
            sem_wait(sparse->own_turn);
        } else if (!strcmp(sparse->pause, "sleep")) {
            usleep(SLEEP_US);
        } else {
            for (double start = now(); now() - start < SPIN_NS / 2.0;)
                continue;
        }
        if (i % 2)
            spans[i / 2] = sparse->time_span();
        else
            nothings[i / 2] = time_nothing();
    }
    sem_post(sparse->other_turn);
    sparse->cycles = median(spans, SPARSE_TURNS) - median(nothings, SPARSE_TURNS);
    return NULL;
}

/* `pause` is spin, sleep, or turns, in which two threads on one CPU wake each other. */
static int run_sparse(const char *pause, double (*time_span)(void))
{
    sem_t turns[2];
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    struct sparse own = {pause, time_span, &turns[0], &turns[1], 0},
                  other = {pause, time_span, &turns[1], &turns[0], 0};
    pin_to(0);
    double start = now(), first = (double)ordered_cycles();
    pthread_t thread;
    bool two = !strcmp(pause, "turns");
    if (two && pthread_create(&thread, NULL, time_spans, &other))
        errx(1, "cannot start a thread");
    if (two)
        sem_wait(own.own_turn);
    time_spans(&own);
    if (two)
        pthread_join(thread, NULL);
    printf("%.3f\n", own.cycles * (now() - start) / ((double)ordered_cycles() - first));
    return 0;
}
