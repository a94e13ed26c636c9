/* Looking ahead to losses. Not part of libnrm2's public interface. */
#pragma once

#include "nrm2/nrm2.h"

#define NRM2_ANY_CPU UINT32_MAX

/*
 * A bit for each lane of the CPU whose next hook is a loss, so that it can be dropping hooks at the
 * time of the last hook read. The trace was opened with NRM2_OPEN_LOSSES.
 */
unsigned nrm2_lanes_losing(const struct nrm2_trace *trace, uint32_t cpu);

/* Whether an incomplete file has no more of the kernel lane of the CPU, or of every CPU. */
bool nrm2_kernel_lane_cut(const struct nrm2_trace *trace, uint32_t cpu);
