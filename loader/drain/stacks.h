/* Turns the raw lanes' copies of stacks into stack hooks in the stack lanes. */
#pragma once

#include "loader/lanes/ring.h"
#include "loader/processes/code_map.h"

/* Takes the hooks up to the time `cutoff`, and returns how many. It needs the facility's lock. */
unsigned stacks_unwind(struct facility *facility, struct code_map *code, uint64_t cutoff,
                       enum ring_patience patience);
