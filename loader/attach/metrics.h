/* Opens the counters whose values hooks carry. Both functions need the facility's lock. */
#pragma once

#include "loader/facility/state.h"

#define METRICS_PROGRAM "metrics_switch"

int metrics_start(struct facility *facility, const char *program);
void metrics_stop(struct facility *facility, const char *program);
