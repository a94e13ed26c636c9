/*
 * All that goes into a file apart from its hooks, as of one moment. It is a copy, so a file can be
 * completed from it without the facility's lock, or in a child process.
 */
#pragma once

#include "loader/facility/state.h"
#include "loader/metadata/records.h"

struct metadata {
    struct state *state;
    const char *folder;
    struct records log;
    uint64_t mte_lost, missed, skipped_ticks, unseen_dispatches;
    uint64_t refused[NRM2_REFUSALS], refused_major[NRM2_REFUSALS];
    bool ids_collide;
    int kernel_program, kernel_map; /* of bpf/names.bpf.c; negative without BPF */
};

/*
 * Needs the facility's lock. It takes over `log`, or for NULL reads the MTE log. Free the result
 * even if this fails.
 */
int metadata_take(const struct facility *facility, struct records *log, struct metadata *metadata);
void metadata_free(struct metadata *metadata);
