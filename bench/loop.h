/* The timed loop, the same for swtrace and its peers. */
#pragma once

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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
    double best;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void *work(void *argument)
{
    struct worker *worker = (struct worker *)argument;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(worker->cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus))
        err(1, "cannot move to CPU %d", worker->cpu);

    for (long round = 0; round < worker->rounds; round++) {
        pthread_barrier_wait(worker->barrier);
        double start = now();
        worker->loop->run(worker->count);
        double cost = (now() - start) / worker->count;
        if (round == 0 || cost < worker->best)
            worker->best = cost;
    }
    return NULL;
}

/* Prints the nanoseconds a turn takes in the best round of the slowest thread. */
static int run_loop(const struct loop *loop, int argc, char **argv)
{
    struct worker workers[2];
    long threads = argc == 5 ? strtol(argv[4], NULL, 10) : 1;
    if (argc < 4 || threads < 1 || threads > 2)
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
                                     .rounds = strtol(argv[3], NULL, 10),
                                     .cpu = i};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
            errx(1, "cannot start a thread");
    }
    double slowest = 0;
    for (int i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        if (workers[i].best > slowest)
            slowest = workers[i].best;
    }
    printf("%.3f\n", slowest);
    return 0;
}
