/* The pass over a trace that explains intervals, for `explain` and `view`. */
#ifndef CLI_REPORT_EXPLAINING_H
#define CLI_REPORT_EXPLAINING_H

#include "cli/reading/modeling.h"
#include "post/explain.h"

/*
 * Rewinds and reads. The explanations last until the caller frees the result. NULL if the reading
 * has failed.
 */
struct explainer *explaining_run(struct modeling *modeling, const struct subject *subjects,
                                 size_t count, const struct explanation **explanations);

#endif
