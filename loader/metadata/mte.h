/*
 * The MTE log: every name and mapping that a hook in the buffers, or in a file still being written,
 * may need. It is a file in the facility's folder, so `get` has it without the drain. It is bounded
 * by the MTE size, and what does not fit is counted. All of these need the facility's lock.
 */
#ifndef LOADER_METADATA_MTE_H
#define LOADER_METADATA_MTE_H

#include "loader/facility/state.h"
#include "loader/metadata/records.h"

/*
 * Empties the MTE lanes into `pending`, and moves its records up to the time `cutoff` into the log.
 * Later ones stay, because an earlier record may still be on its way from another CPU.
 */
void mte_collect(struct facility *facility, struct records *pending, uint64_t cutoff);

/* The same for a caller that keeps nothing pending. */
void mte_collect_all(struct facility *facility);

void mte_add_fact(struct facility *facility, const struct nrm2_new_hook *fact);

/* Reads the log from the byte `from` on, sorted. Returns the log's size, or a negative errno. */
int64_t mte_read(const struct facility *facility, uint64_t from, struct records *records);

/* The same for the whole records in `most` bytes, a section's at least. Returns where they end. */
int64_t mte_read_some(const struct facility *facility, uint64_t from, uint64_t most,
                      struct records *records);

/* Drops what only the hooks before `horizon` need. */
void mte_forget(struct facility *facility, uint64_t horizon);

/* Makes room, where the mode allows, when the log has grown large. */
void mte_trim(struct facility *facility);

uint64_t mte_lost(const struct facility *facility);

#endif
