/* The sizes of a facility's lanes, and the memory that they lie in. */
#pragma once

#include "loader/facility/state.h"

enum lane_memory {
    MEMORY_BPF,    /* the `slots` map */
    MEMORY_DIRECT, /* the direct file */
    MEMORY_DRAIN,
};

static inline enum lane_memory lane_memory_of(enum lane_kind kind)
{
    return kind == LANE_DIRECT                          ? MEMORY_DIRECT
           : kind == LANE_STACKS || kind == LANE_POSTED ? MEMORY_DRAIN
                                                        : MEMORY_BPF;
}

/* Of one lane: all that it has, and those that have memory from the start. */
uint32_t geometry_sections(const struct geometry *geometry, enum lane_kind kind, uint32_t cpu);
uint32_t geometry_first_sections(const struct geometry *geometry, enum lane_kind kind,
                                 uint32_t cpu);

uint64_t geometry_bytes(const struct geometry *geometry, enum lane_memory memory);

/*
 * Rounds the sizes in `settings` to what a lane can be, and fits default sizes into
 * FACILITY_START_MEMORY. Fails if the machine lacks the memory.
 */
int geometry_make(struct facility_settings *settings, const struct traits *traits, enum power power,
                  bool shares, bool has_stacks, struct geometry *geometry);
