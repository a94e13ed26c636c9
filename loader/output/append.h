/* Appends sections to a sink's file, or to its queue. All of these need the facility's lock. */
#ifndef LOADER_OUTPUT_APPEND_H
#define LOADER_OUTPUT_APPEND_H

#include "loader/output/sink.h"

/* What a section adds to the totals. */
struct change {
    uint64_t hooks, trapped, lost;
};

/* The section as the file would store it, valid until the next call of this file. */
struct nrm2_section append_form(const struct sink *sink, const struct nrm2_section *section);

/* On failure nothing has changed, and the file ends at a whole section. */
int append_section(struct sink *sink, const struct nrm2_section *section,
                   const struct change *change);

/* Corrects the totals for what was still queued, and fails with the message for `error`. */
int append_failed(struct sink *sink, int error);

static inline bool sink_is_queued(const struct sink *sink)
{
    return sink_is_output(sink) && sink->facility->state->output_file.queued;
}

#endif
