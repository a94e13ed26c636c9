/*
 * When the hypervisor had each CPU. The kernel says only how much it has lately taken. But a CPU
 * writes no hooks meanwhile, so the time lies in a recent gap between its ticks and dispatches.
 */
#pragma once

#include "nrm2/nrm2.h"

/* A zeroed one is empty. */
struct steals {
    struct cpu_steals *cpus;
    size_t cpu_count;
    bool failed; /* for want of memory */
};

/* Takes at least the ticks and the scheduler's hooks of a pass. */
void steals_note(struct steals *steals, const struct nrm2_hook *hook);

/* The latest stolen stretch that overlaps this one, cut to it. False if there is none. */
bool steals_last_within(const struct steals *steals, uint32_t cpu, uint64_t from, uint64_t to,
                        uint64_t *start, uint64_t *end);

void steals_free(struct steals *steals);
