/*
 * The drain: one loop that follows mappings, attaches to new copies of the marker library, keeps
 * the MTE log, and in cont mode empties the lanes into the file. `record` runs it, as do a detached
 * process after `swtrace init` and a thread of a program that uses the classic calls.
 *
 * Writers never signal it. It looks often enough that the fastest writer fills only part of a lane
 * in between, and sooner when somebody rings the bell in the registry.
 */
#ifndef LOADER_DRAIN_DRAIN_H
#define LOADER_DRAIN_DRAIN_H

#include "loader/facility/facility.h"

struct drain;

/* Fails with EBUSY when the facility has one. Open, run and close it on one thread. */
int drain_open(struct facility *facility, struct drain **result);

/* Puts the calling thread ahead of the programs, which may keep every CPU busy filling the lanes.
 */
void drain_hurry(void);

/* One round. Fails with ENOENT once the facility is freed, or with the output's error. */
int drain_round(struct drain *drain);

/* Brings the MTE log up to the time `cutoff`. Needs the facility's lock. */
void drain_collect(struct drain *drain, uint64_t cutoff);

/* Sleeps until the next round is due, or a signal arrives. */
void drain_sleep(struct drain *drain);

/* Rounds until the facility is freed. The next `off` or `get` reports a failing output. */
void drain_run(struct drain *drain);

void drain_close(struct drain *drain);

bool drain_is_running(struct facility *facility);

/* It has none, and is not one that `record` made. */
bool drain_is_needed(struct facility *facility);

/* Starts the next round now. */
void drain_ring(struct facility *facility);

/* Waits, for a bounded time, until the drain has seen all that happened before now. */
void drain_catch_up(struct facility *facility);

#endif
