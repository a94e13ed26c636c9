/* The hooks of the final sections, which nrm2_next() passes over. Not public. */
#pragma once

#include "nrm2/nrm2.h"

/* Gives each such hook to `take`, and leaves the trace at its start. */
void nrm2_each_final_hook(struct nrm2_trace *trace,
                          void (*take)(void *context, const struct nrm2_hook *hook), void *context);
