/*
 * Makes one step in writing the facility's file all or nothing. A section's write, the file's
 * length and the lane's cursor change one after the other. If the process is killed in between, the
 * next holder of the lock restores all three, cuts the file there and writes the section again.
 */
#pragma once

#include "loader/facility/state.h"

/* `stream` is the stream that the step advances, or NULL. */
static inline void undo_begin(struct state *state, const struct stream *stream)
{
    struct undo *undo = &state->undo;
    undo->progress = state->output_file.progress;
    undo->complete = state->output_file.complete;
    undo->index = stream ? stream - state->streams : 0;
    undo->stream = state->streams[undo->index];
    __atomic_store_n(&undo->armed, true, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Before the lane's room is released, after which the step could not be repeated. */
static inline int undo_end(struct state *state, int status)
{
    __atomic_store_n(&state->undo.armed, false, __ATOMIC_RELEASE);
    return status;
}

static inline void undo_unfinished(struct state *state)
{
    const struct undo *undo = &state->undo;
    if (!undo->armed)
        return;
    state->output_file.progress = undo->progress;
    state->output_file.complete = undo->complete;
    state->streams[undo->index] = undo->stream;
    undo_end(state, 0);
}
