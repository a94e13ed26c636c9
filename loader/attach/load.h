/* Loads the BPF programs and maps and pins them, once. Anyone then attaches them from the pins. */
#ifndef LOADER_ATTACH_LOAD_H
#define LOADER_ATTACH_LOAD_H

#include "loader/facility/state.h"

int programs_load(struct facility *facility);

#endif
