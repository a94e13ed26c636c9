/*
 * Brings probes to the running processes that have lost them or never had them, and flags the trace
 * for the time in between. These need the facility's lock, and may add to `records`.
 */
#pragma once

#include "loader/facility/state.h"
#include "loader/probes/probes.h"

/* For the files that the guard has released, as it does when a file is opened for writing. */
void reattach_released(struct facility *facility, struct probes *probes, struct records *records);

/* Takes the MTE records in order, for the files on which each process has its own probes. */
void reattach_follow(struct facility *facility, struct probes *probes, const struct record *record,
                     struct records *records);
