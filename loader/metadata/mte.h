/*
 * The MTE log: every name and mapping that a hook in the buffers, or in a file still being written,
 * may need. It is a file in the facility's folder, so `get` has it without the drain. It is bounded
 * by the MTE size, and what does not fit is counted. All of these need the facility's lock.
 */
#pragma once

#include "loader/facility/state.h"
#include "loader/metadata/records.h"

#define MTE_FILE "mte"
#define FACTS_FILE "facts"

/*
 * Only the drain appends to the log, since only the drain can order records by time. A control
 * command posts its records for the drain's next round. mte_post() frees `records`.
 */
void mte_post(struct facility *facility, struct records *records);
void mte_take_posted(struct facility *facility, struct records *records);

/* These bracket the time in which records are only in memory, and die with the process. */
void mte_begin_moving(struct state *state);
void mte_end_moving(struct state *state);

void mte_append(struct facility *facility, const struct records *records);

/*
 * Reads the whole records in `most` bytes of the log from the byte `from` on, and sorts them.
 * Returns where they end, or a negative errno.
 */
int64_t mte_read_some(const struct facility *facility, uint64_t from, uint64_t most,
                      struct records *records);

int mte_read(const struct facility *facility, struct records *records);

/* Whether the log is large enough to need compacting. */
bool mte_is_large(const struct state *state);

/* Drops from `log`, the whole log, what only hooks before `horizon` need. Stores the result. */
void mte_compact(struct facility *facility, struct records *log, uint64_t horizon);

/*
 * Compacts for wrap mode, up to the middle of what the log has gained since the last compaction.
 * The window shrinks with the log, since a quiet lane could otherwise need records of any age.
 */
void mte_shorten(struct facility *facility, struct records *log);

uint64_t mte_lost(const struct facility *facility);
