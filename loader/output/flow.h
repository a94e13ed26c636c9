/* One lane's hooks on their way to one file: checked, filtered, and cut to the file's limits. */
#pragma once

#include "loader/lanes/ring.h"
#include "loader/output/internal.h"

struct flow {
    struct writer *writer;
    struct stream *stream;
    enum lane_kind kind;
    uint32_t cpu;
    uint64_t not_before; /* older hooks are left out */
    uint64_t first_time; /* of the hooks that this flow has saved, or 0 */
    bool aged;           /* `not_before` has left out a hook */
};

/* `index` is a stream_index(). */
struct flow flow_of(struct writer *writer, uint32_t index);

/*
 * Saves a copied section from the offset `from` on, and moves the cursor past it. `words` has room
 * for a loss hook in front of it.
 */
int flow_save(struct flow *flow, uint64_t *words, const struct ring_copy *copy, uint32_t from);

/* The last losses, and the one section that the format asks of every CPU. */
int flow_end(struct flow *flow, uint64_t lost, uint64_t time);
