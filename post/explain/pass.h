/* The pass over a trace that explains intervals, for `explain` and `view`. */
#ifndef POST_EXPLAIN_PASS_H
#define POST_EXPLAIN_PASS_H

#include "post/explain.h"
#include "post/model/modeling.h"

/*
 * Rewinds and reads. The explanations last until the caller frees the result. NULL if the reading
 * has failed.
 */
struct explainer *explaining_run(struct modeling *modeling, const struct subject *subjects,
                                 size_t count, const struct explanation **explanations);

#endif
