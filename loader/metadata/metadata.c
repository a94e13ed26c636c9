#include "loader/metadata/metadata.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "loader/attach/pins.h"
#include "loader/metadata/mte.h"

int metadata_take(const struct facility *facility, struct records *log, struct metadata *metadata)
{
    const struct state *state = facility->state;
    const struct gate *gate = facility->gate;
    size_t size = sizeof *state + stream_index(state, LANE_KINDS, 0) * sizeof *state->streams;
    *metadata = (struct metadata){
        .state = malloc(size),
        .folder = facility->folder,
        .mte_lost = mte_lost(facility),
        .missed = programs_missed(facility) - state->missed_base,
        .skipped_ticks = READ_ONCE(gate->skipped_ticks),
        .unseen_dispatches = READ_ONCE(gate->unseen_dispatches),
        .ids_collide = facility->shared && READ_ONCE(facility->shared->ids_collide),
        .kernel_program = pin_open(facility, PROGRAM_PIN("name_address")),
        .kernel_map = pin_open(facility, "kernel_name"),
    };
    memcpy(metadata->refused, gate->refused, sizeof metadata->refused);
    memcpy(metadata->refused_major, gate->refused_major, sizeof metadata->refused_major);
    if (log) {
        metadata->log = *log;
        *log = (struct records){0};
    }
    if (!metadata->state || metadata->log.dropped)
        return loader_fail(ENOMEM, "cannot copy the names for a file: %m");
    memcpy(metadata->state, state, size);
    return log ? 0 : mte_read(facility, &metadata->log);
}

void metadata_free(struct metadata *metadata)
{
    close_if_open(metadata->kernel_program);
    close_if_open(metadata->kernel_map);
    records_free(&metadata->log);
    free(metadata->state);
}
