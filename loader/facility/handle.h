/* The steps of opening a facility, which making one shares. Close the handle if one fails. */
#ifndef LOADER_FACILITY_HANDLE_H
#define LOADER_FACILITY_HANDLE_H

#include "loader/facility/state.h"

int handle_new(const char *name, struct facility **result);

/* As open(), in the facility's folder. */
int handle_open_file(const struct facility *facility, const char *name, int flags);

void handle_remove_file(const struct facility *facility, const char *name);

/* Everything but the state, which says how large the rest is. */
int handle_map_buffers(struct facility *facility);

#endif
