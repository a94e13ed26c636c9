/* The BPF programs and maps. They are loaded and pinned once; anyone attaches them from the pins.
 */
#ifndef LOADER_ATTACH_PROGRAMS_H
#define LOADER_ATTACH_PROGRAMS_H

#include "loader/facility/state.h"

int programs_load(struct facility *facility);

/* False for one whose tracepoint this kernel lacks. */
bool program_exists(const struct facility *facility, const char *name);

/* Returns a descriptor, or a negative errno. */
int program_open(const struct facility *facility, const char *name);

/* How often the kernel has skipped a program that would have re-entered itself. */
uint64_t programs_missed(const struct facility *facility);

#endif
