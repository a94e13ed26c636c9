/* The lanes' clock, and the cycle counter's rate. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_SECOND 1000000000ull
#define NS_PER_MS 1000000ull

/* CLOCK_MONOTONIC as BPF reads it, outside any time namespace. */
uint64_t clock_now(void);
uint64_t clock_unix(void);

struct clock_pair {
    uint64_t time, cycles;
};

struct clock_pair clock_pair(void);

/* Measured since `start`; sleeps if `start` is too recent. 0 without a cycle counter. */
uint64_t clock_cycles_per_second(struct clock_pair start);

/* Whether the kernel's clock source is the cycle counter, which proves the counter steady. */
bool clock_runs_on_cycles(void);

/* What this process's time namespace adds to clock_now(). */
uint64_t clock_namespace_offset(void);

/* clock_unix() less clock_now(). */
uint64_t clock_unix_offset(void);

uint64_t clock_thread_time(void);
