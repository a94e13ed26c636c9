/* The timed loop, the same for swtrace and its peers. */
#pragma once

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/median.h"

#define MOST_ROUNDS 1000

#define LOOP(name, ...)                      \
    static void name(uint64_t count)         \
    {                                        \
        for (uint64_t i = 0; i < count; i++) \
            __VA_ARGS__;                     \
    }

struct loop {
    const char *name;
    void (*run)(uint64_t count);
};

struct worker {
    const struct loop *loop;
    pthread_barrier_t *barrier;
    pthread_t thread;
    uint64_t count;
    long rounds;
    int cpu;
    double cost;
};

static void pin_to(int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus))
        err(1, "cannot move to CPU %d", cpu);
}

static void *work(void *argument)
{
    struct worker *worker = (struct worker *)argument;
    double costs[MOST_ROUNDS];
    pin_to(worker->cpu);
    for (long round = 0; round < worker->rounds; round++) {
        pthread_barrier_wait(worker->barrier);
        double start = now();
        worker->loop->run(worker->count);
        costs[round] = (now() - start) / worker->count;
    }
    worker->cost = median(costs, worker->rounds);
    return NULL;
}

/* Prints the nanoseconds a turn takes in the median round of the slowest thread. */
static int run_loop(const struct loop *loop, int argc, char **argv)
{
    struct worker workers[2];
    long threads = argc == 5 ? strtol(argv[4], NULL, 10) : 1;
    long rounds = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    if (rounds < 1 || rounds > MOST_ROUNDS || threads < 1 || threads > 2)
        errx(2, "arguments: LOOP COUNT ROUNDS [1|2 threads]");
    while (loop->name && strcmp(loop->name, argv[1]))
        loop++;
    if (!loop->name)
        errx(2, "no loop is called %s", argv[1]);

    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, threads);
    for (int i = 0; i < threads; i++) {
        workers[i] = (struct worker){.loop = loop,
                                     .barrier = &barrier,
                                     .count = strtoull(argv[2], NULL, 10),
                                     .rounds = rounds,
                                     .cpu = i};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
            errx(1, "cannot start a thread");
    }
    double slowest = 0;
    for (int i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        if (workers[i].cost > slowest)
            slowest = workers[i].cost;
    }
    printf("%.3f\n", slowest);
    return 0;
}
