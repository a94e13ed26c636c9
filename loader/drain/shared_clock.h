/*
 * The clock of the direct lanes. The drain publishes how to turn the cycle counter into the time,
 * so that no marker has to call the kernel's clock. Writers fall back on that if the drain is late,
 * or finds that the kernel is changing its clock's rate.
 */
#pragma once

#include "loader/common/clock.h"
#include "loader/facility/state.h"

/* Starts as zeros. */
struct shared_clock {
    struct clock_pair latest;
    struct clock_pair base, next_base; /* the rate is measured from `base` on */
    uint64_t scale;
};

/* For each round. What it publishes lasts for `life_ns`. */
void shared_clock_publish(struct shared_clock *clock, struct facility *facility, uint64_t life_ns);
