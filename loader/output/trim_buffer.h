/*
 * In wrap mode a limited file keeps the newest hooks. The cut can be chosen only when all lanes are
 * copied and the size of the names is known, so the trace sections wait here, in memory.
 */
#pragma once

#include "loader/output/internal.h"

bool trim_buffer_is_needed(const struct writer *writer);

/* In place of append_section(). The totals change when the section is written. */
int trim_buffer_add(struct writer *writer, const struct nrm2_section *section,
                    const struct change *change);

/* The bytes that the buffered sections would take in the file. */
uint64_t trim_buffer_size(const struct writer *writer);

/* Appends the newest hooks that fit into `room` and the limit of sections. */
int trim_buffer_write(struct writer *writer, uint64_t room);

void trim_buffer_free(struct writer *writer);
