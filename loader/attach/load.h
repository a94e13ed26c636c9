/* Loads and pins the BPF programs and maps, once. Any process then attaches from the pins. */
#pragma once

#include "loader/facility/state.h"

int programs_load(struct facility *facility);
