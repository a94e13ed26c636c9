/* Loads the BPF programs and maps and pins them, once. Anyone then attaches them from the pins. */
#pragma once

#include "loader/facility/state.h"

int programs_load(struct facility *facility);
