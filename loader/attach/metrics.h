/* Opens the counters that ride in hooks. Both need the facility's lock. */
#pragma once

#include "loader/facility/state.h"

#define METRICS_PROGRAM "metrics_switch"

int metrics_start(struct facility *facility, const char *program);
void metrics_stop(struct facility *facility, const char *program);
