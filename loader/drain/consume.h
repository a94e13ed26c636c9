/* Moves hooks from the trace lanes to a sink. All need the facility's lock. */
#ifndef LOADER_DRAIN_CONSUME_H
#define LOADER_DRAIN_CONSUME_H

#include "loader/output/sink.h"

/*
 * For norm and cont mode: everything above the cursors. RING_WAIT also ends each stream, with its
 * last losses; without it, a full file or queue stops the round. Returns the number of sections
 * moved, or a negative errno.
 */
int consume_lanes(struct sink *sink, enum ring_patience patience);

/* Moves the MTE log to the file, while that is not full and its queue has room. */
int consume_log(struct sink *sink);

/* For a snapshot: the hooks that have left the lanes, but wait in the output's queue. */
int consume_queue(struct sink *sink);

#define LOSS_HOOK 24

/* One lane on its way to one file. */
struct flow {
    struct sink *sink;
    struct ring ring;
    struct stream *stream;
    enum lane_kind kind;
    uint32_t cpu;
    uint64_t first_time; /* of the hooks that this flow has saved, or 0 */
    bool aged;
};

struct flow flow_of(struct sink *sink, uint32_t index);

/*
 * Saves a copied section from the offset `from` on, and moves the cursor past it. `words` has room
 * for a loss hook in front of it.
 */
int flow_save(struct flow *flow, uint64_t *words, const struct ring_copy *copy, uint32_t from);

/* The last losses, and the one section that the format asks of every CPU. */
int flow_end(struct flow *flow, uint64_t lost, uint64_t time);

#endif
