/*
 * Applies --function and --no-function to instrumented programs, which write a hook for every
 * function: takes the unwanted ones out of a section on its way to the file. A hook whose binary
 * cannot be read stays. All of these need the facility's lock.
 */
#ifndef LOADER_PROBES_FUNCTION_FILTER_H
#define LOADER_PROBES_FUNCTION_FILTER_H

#include "loader/drain/check.h"
#include "loader/facility/state.h"

/* Shortens a section that check_section() has passed, and corrects `check`. */
void function_filter_apply(struct facility *facility, uint64_t *words, struct check *check);

/* Reads along in the MTE log, which is about to forget what hooks in the lanes may need. */
void function_filter_catch_up(struct facility *facility);

void function_filter_free(struct function_filter *filter);

#endif
