/* Opening and closing a handle. Making a facility shares one step with that. */
#pragma once

#include "loader/facility/handle.h"

/* Everything but the state, which says how large the rest is. */
int handle_map_buffers(struct facility *facility);
