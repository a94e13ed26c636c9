/* The hardware and software counters that metrics and the profiler can use. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* A counter's number is its index in the table, from 1. Programs store numbers, so only append. */
struct counter {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
    uint64_t period; /* events for each profiler tick, by default */
    const char *meaning;
};

enum counter_level {
    LEVEL_ALL,
    LEVEL_KERNEL,
    LEVEL_USER
};

/* NULL if no counter has this number. */
const struct counter *counter_at(int number);

/* Returns the number, or fails with the nearest names. Letter case, _ and - do not matter. */
int counter_find(const char *name);

struct perf_event_attr counter_event(int number, enum counter_level level);

/* Fails, by name, when this machine lacks the counter. */
int counter_check(int number, enum counter_level level);
