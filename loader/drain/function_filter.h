/*
 * Applies --function and --no-function to instrumented programs, which write a hook for every
 * function: takes the unwanted hooks out of a section on its way to the file. A hook whose binary
 * cannot be read is kept.
 */
#pragma once

#include "loader/facility/facility.h"
#include "loader/lanes/check.h"
#include "loader/processes/code_map.h"

struct function_filter;

static inline bool function_filter_is_needed(const struct facility_settings *settings)
{
    return *settings->functions || *settings->no_functions;
}

/* Both arguments must outlive the filter, and `code` must cover the hooks. Free with free(). */
struct function_filter *function_filter_new(const struct facility_settings *settings,
                                            struct code_map *code);

/* Shortens a section that check_section() has passed, and corrects `check`. Accepts NULL. */
void function_filter_apply(struct function_filter *filter, uint64_t *words, struct check *check);
