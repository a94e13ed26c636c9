/*
 * The last step: a writer makes one NRM2 file of what it is handed. That is, in this order, the
 * opening, MTE records and hooks, and the end. The hooks come from the lanes (consume.h) or from a
 * window (window.h). It never collects, and takes no lock.
 */
#pragma once

#include "loader/metadata/metadata.h"
#include "loader/processes/code_map.h"

struct queue;
struct writer;

/*
 * For a snapshot, which leaves the hooks in the lanes. `state` must outlive the writer, and the
 * file stays the caller's. Both kinds are NULL, with a message, without memory.
 */
struct writer *writer_new(const struct state *state, const struct outfile *file, int fd);

/*
 * For the facility's own output, which uses the hooks up. Its progress is in the facility's state,
 * so it needs the lock, and a writer in another process can go on with it. `queue` may be NULL.
 */
struct writer *writer_new_for_output(struct facility *facility, int fd, struct queue *queue);

void writer_free(struct writer *writer); /* accepts NULL */

/*
 * Applies --function and --no-function, if the settings have them: by the drain's code map, which
 * has only the last moments, or by a map that is made from the MTE log.
 */
int writer_filter_by_map(struct writer *writer, struct code_map *code);
int writer_filter_by_log(struct writer *writer, const struct metadata *metadata);

/* The opening facts, if the file is still empty. `first_facts` may be NULL. */
int writer_begin(struct writer *writer, const struct records *first_facts, uint64_t mte_lost);

/* Records of the MTE log, which must be sorted. */
int writer_add_records(struct writer *writer, const struct records *records, uint64_t mte_lost);

/* Adds the whole log. If the window has wrapped, first compacts the log to what the hooks need. */
int writer_add_log(struct writer *writer, struct metadata *metadata);

/* The names, the totals and the end mark. `prepared` is as for names_resolve(). */
int writer_end(struct writer *writer, const struct metadata *metadata,
               const struct records *prepared);

/* Fails if another program, or a shell's >, has written to the same file. */
int writer_check_untouched(const struct writer *writer);

/* Fails with the message for an errno of the output's, which says what has been kept. */
int writer_fail(struct writer *writer, int error);
