/* The step that opening a facility shares with creating a facility. */
#pragma once

#include "loader/facility/handle.h"

/* Everything but the state, which says how large the rest is. */
int handle_map_buffers(struct facility *facility);
