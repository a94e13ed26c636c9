/*
 * Wakes the drain when a lane is filling. The drain sleeps on a futex, the bell in the registry,
 * because a starting application can ring that. BPF can signal only through a ring buffer, so a
 * thread waits for that buffer and rings the bell. The same thread passes on BPF's answers to the
 * processes outside the scope that cannot ask for a verdict; see api/marker/join.c.
 */
#pragma once

#include "loader/facility/state.h"

struct bell_relay;

/* The result is NULL for a facility without BPF. */
int bell_relay_start(struct facility *facility, struct bell_relay **result);
void bell_relay_stop(struct bell_relay *relay); /* accepts NULL */

/* Starts the drain's next round now, or as soon as the present round has ended. */
void bell_ring(struct registry_entry *entry);
