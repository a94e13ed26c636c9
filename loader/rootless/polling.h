/*
 * Follows tasks and mappings through /proc, for a recorder that has neither BPF nor perf events.
 * Processes and threads announce themselves by message, and are then looked at as often as a
 * hundredth of a CPU allows, and whenever their number has doubled. All of these need the
 * facility's lock, and accept NULL.
 */
#pragma once

#include "loader/drain/mappings.h"

struct polling;

struct hello {
    uint32_t maker;
    bool forked;  /* the process still runs its parent's program */
    bool claimed; /* see HELLO_CLAIMED */
};

struct polling *polling_new(struct mappings *mappings);
void polling_free(struct polling *polling);

void polling_process(struct polling *polling, uint32_t pid, uint64_t time,
                     const struct hello *hello, struct records *records);
void polling_thread(struct polling *polling, uint64_t ids, uint64_t time, struct records *records);

void polling_round(struct polling *polling, struct records *records);
