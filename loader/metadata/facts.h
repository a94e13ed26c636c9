/* Facts that name what the sources record. Both need the facility's lock. */
#pragma once

#include "loader/facility/state.h"

/* The names of the metrics, of the profiler's counter and of the interrupts, as far as they are in
 * use. */
void facts_add_names(struct facility *facility, uint64_t time);

void facts_add_profiler(struct facility *facility);
