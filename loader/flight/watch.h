/*
 * The watcher: the drain reads along in wrap mode and tests the triggers, so that writers pay
 * nothing for them. watch.c merges the lanes, and watch_spans.c pairs begins with ends. All of
 * these need the facility's lock.
 */
#pragma once

#include "loader/facility/state.h"
#include "loader/flight/trigger.h"
#include "loader/processes/code_map.h"

struct watch_sink {
    void *context;
    void (*fired)(void *context, const struct firing *firing);
    /* A span that fired while it was open has ended, or its thread has. */
    void (*ended)(void *context, const struct firing *firing);
};

/* What the watcher could not test. */
struct watch_totals {
    uint64_t misses, missed_bytes; /* the writers overtook it, or spoiled their lane */
    uint64_t untracked;            /* spans beyond the most that may be open */
    uint32_t unmatched;            /* a bit for each span trigger whose name it has not met */
};

struct watch;

/* NULL without memory. `code` and `triggers` stay the caller's. */
struct watch *watch_new(const struct facility *facility, struct code_map *code,
                        const struct triggers *triggers, struct watch_sink sink);
void watch_free(struct watch *watch);

/* Tests the hooks up to the time `cutoff`. `news` is what has been collected up to then. */
void watch_round(struct watch *watch, struct records *news, uint64_t cutoff);

/* Tests the spans that are open at `time` now, and not when that is next due. */
void watch_sweep(struct watch *watch, uint64_t time);

/* Fires `crash`, unless the signal is a tidy one or that process has fired it already. */
void watch_crash(struct watch *watch, uint64_t ids, uint64_t signal, uint64_t time);

/* The fullest lane's unread part, in sixteenths. It needs no lock. */
unsigned watch_backlog(const struct watch *watch);

struct watch_totals watch_totals(const struct watch *watch);
