/* An off-CPU profile: the nanoseconds that threads were blocked, under the stacks that blocked. */
#pragma once

#include "post/model/profile.h"
#include "post/model/selection.h"
#include "post/model/states.h"

/*
 * Set the first group of members, and zero the rest. The profile counts nanoseconds for ticks, and
 * time without a stack falls on its thread.
 */
struct blocked {
    struct profile *profile;
    const struct threads *threads;
    const struct selection *selection;
    struct translator *const *translator;
    uint64_t from;

    struct states *states;
};

/* Running out of memory shows in `profile->stacks.failed`. */
void blocked_open(struct blocked *blocked, const struct nrm2_trace *trace);
void blocked_take(struct blocked *blocked, const struct nrm2_hook *hook);
void blocked_close(struct blocked *blocked, uint64_t time);
