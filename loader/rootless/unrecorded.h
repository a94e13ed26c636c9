/*
 * Finds the command's descendants that have markers but not the shared file, as after `env -i`, and
 * flags the trace. Only processes that live through two polls are found.
 */
#pragma once

#include "loader/facility/state.h"

#define UNRECORDED_MAX 16

/* Zero at first. */
struct unrecorded {
    pid_t suspects[UNRECORDED_MAX]; /* from the last poll; may just have been starting */
    size_t count;
};

void unrecorded_look(struct unrecorded *unrecorded, struct facility *facility);
