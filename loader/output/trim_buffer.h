/*
 * In wrap mode a limited file keeps the newest hooks. Which those are is known only when all lanes
 * have been copied, and the size of the names too, so the trace sections wait here, in memory.
 */
#ifndef LOADER_OUTPUT_TRIM_BUFFER_H
#define LOADER_OUTPUT_TRIM_BUFFER_H

#include "loader/output/append.h"

bool trim_buffer_is_needed(const struct sink *sink);

/* In place of append_section(). The totals change when the section is written. */
int trim_buffer_add(struct sink *sink, const struct nrm2_section *section,
                    const struct change *change);

/* The bytes that it would all take in the file. */
uint64_t trim_buffer_size(const struct sink *sink);

/* Appends all hooks from the earliest time on at which they fit `room` and the limit of sections.
 */
int trim_buffer_write(struct sink *sink, uint64_t room);

void trim_buffer_free(struct sink *sink);

#endif
