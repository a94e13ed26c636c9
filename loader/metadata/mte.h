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
 * Only the drain appends to the log, since only it can put records in the order of their times. A
 * control command leaves its records for the drain's next round. This frees them.
 */
void mte_post(struct facility *facility, struct records *records);
void mte_post_fact(struct facility *facility, const struct nrm2_new_hook *fact);
void mte_take_posted(struct facility *facility, struct records *records);

/* Brackets the time for which records are in a process's memory alone, and would die with it. */
void mte_begin_moving(struct state *state);
void mte_end_moving(struct state *state);

void mte_append(struct facility *facility, const struct records *records);

/*
 * Reads the whole records in `most` bytes of the log from the byte `from` on, and sorts them.
 * Returns where they end, or a negative errno.
 */
int64_t mte_read_some(const struct facility *facility, uint64_t from, uint64_t most,
                      struct records *records);

/* Returns 0 or a negative errno. */
int mte_read(const struct facility *facility, struct records *records);

/* Whether the log has grown so far that it is time to compact it. */
bool mte_is_large(const struct state *state);

/* Drops from `log`, which is all of it, what only hooks before `horizon` need, and stores it. */
void mte_compact(struct facility *facility, struct records *log, uint64_t horizon);

/*
 * The same for wrap mode, up to the middle of what the log has gained since it was last compacted.
 * The window shrinks with the log, since a quiet lane could hold on to any age of it.
 */
void mte_shorten(struct facility *facility, struct records *log);

uint64_t mte_lost(const struct facility *facility);
