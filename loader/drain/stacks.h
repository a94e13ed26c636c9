/* Turns the raw lanes' copies of stacks into stack hooks in the stack lanes. */
#ifndef LOADER_DRAIN_STACKS_H
#define LOADER_DRAIN_STACKS_H

#include "loader/facility/state.h"

/*
 * Takes the hooks up to the time `cutoff`, and returns how many. Only a handle with a drain knows
 * the address spaces; any other follows frame pointers. It needs the facility's lock.
 */
unsigned stacks_collect(struct facility *facility, uint64_t cutoff);

#endif
