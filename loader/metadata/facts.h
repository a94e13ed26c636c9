/* Facts that name what the sources record. Both need the facility's lock. */
#pragma once

#include "loader/facility/state.h"

/* Adds the names of the metrics, the profiler's counter and the interrupts that are in use. */
void facts_add_names(struct facility *facility, uint64_t time);

void facts_add_profiler(struct facility *facility);
