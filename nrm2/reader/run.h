/*
 * Reading one stream's hooks straight from its buffer, many at a time, for a reader that needs time
 * order only within each thread. Not part of libnrm2's public interface.
 */
#pragma once

#include "nrm2/nrm2.h"

/* In less time than this, a thread cannot write a hook on another CPU and come back. */
#define NRM2_RUN_STEP 2000

/* Times are nanoseconds. */
struct nrm2_run {
    const uint64_t *at, *end; /* `at` is the trace's next hook; those after it are not checked */
    uint64_t ids;             /* their thread, up to the first bookkeeping hook */
    uint32_t cpu, lane;
    uint64_t alone; /* before this time, no other stream has a hook */
    uint64_t limit; /* before this time, only other CPUs' streams have hooks, and no MTE stream */
};

/* False when the next hook needs nrm2_next(). Either way, the last hook is no longer valid. */
bool nrm2_run_open(struct nrm2_trace *trace, struct nrm2_run *run);

/*
 * Makes `run->at` the stream's next hook. That hook and all before it must be whole, in time order,
 * with values only, and neither bookkeeping nor metrics.
 */
void nrm2_run_close(struct nrm2_trace *trace, const struct nrm2_run *run);
