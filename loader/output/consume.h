/* Hands a writer the lanes' hooks, in norm and cont mode. All need the facility's lock. */
#pragma once

#include "loader/lanes/ring.h"
#include "loader/output/writer.h"

/*
 * Everything between the cursors and the marks. RING_WAIT also ends each stream, with its last
 * losses; without it, a full file or queue stops the round. Returns the number of sections moved,
 * or a negative errno.
 */
int consume_lanes(struct writer *writer, const struct facility *facility,
                  enum ring_patience patience);

/* Writes the unsaved part of the MTE log: `all` of it, or while the file and queue have room. */
int consume_log(struct writer *writer, bool all);

/* For a snapshot: the hooks that have left the lanes, but wait in the output's queue. */
int consume_queue(struct writer *writer, const struct queue *queue);
