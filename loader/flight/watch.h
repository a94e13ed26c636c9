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
    /* A span that fired while still open has ended, or its thread has exited. */
    void (*ended)(void *context, const struct firing *firing);
};

/* What the watcher could not test. */
struct watch_totals {
    uint64_t misses, missed_bytes; /* the writers overtook the watcher, or corrupted a lane */
    uint64_t untracked;            /* spans beyond the most that may be open */
    uint32_t unmatched;            /* a bit for each span trigger that no name has matched */
};

struct watch;

/* NULL without memory. `code` and `triggers` stay the caller's. */
struct watch *watch_new(const struct facility *facility, struct code_map *code,
                        const struct triggers *triggers, struct watch_sink sink);
void watch_free(struct watch *watch);

/* Tests the hooks up to the time `cutoff`. `news` is what has been collected up to then. */
void watch_round(struct watch *watch, struct records *news, uint64_t cutoff);

/* Tests the spans that are open at `time`, without waiting for the next regular sweep. */
void watch_sweep(struct watch *watch, uint64_t time);

/* Fires `crash`, unless the signal means a clean exit or the process has fired already. */
void watch_crash(struct watch *watch, uint64_t ids, uint64_t signal, uint64_t time);

/* The fullest lane's unread part, in sixteenths. Needs no lock. */
unsigned watch_backlog(const struct watch *watch);

struct watch_totals watch_totals(const struct watch *watch);
