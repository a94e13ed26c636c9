/* Writes a facility's contents as a trace, part by part. All of these need the facility's lock. */
#ifndef LOADER_OUTPUT_SINK_H
#define LOADER_OUTPUT_SINK_H

#include "loader/drain/ring.h"
#include "loader/metadata/records.h"

#define SECTION_HEADER sizeof(struct nrm2_section_header)

struct sink {
    struct facility *facility;
    const struct outfile *output;
    int fd;
    struct progress *progress;
    struct stream *streams; /* the facility's own if hooks are used up by saving, else a copy */
    struct trim_buffer
        *trim_buffer; /* NULL at first. sink_end() frees it, as does trim_buffer_free() */
};

static inline bool sink_is_output(const struct sink *sink)
{
    return sink->progress == &sink->facility->state->output_file.progress;
}

/* The opening facts, if the file is still empty. */
int sink_opening(struct sink *sink);

/* MTE hooks, which must be sorted. */
int sink_records(struct sink *sink, const struct records *records);

/* The part of the MTE log that the file lacks, up to `most` bytes of it. */
int sink_new_mte(struct sink *sink, uint64_t most);

/* The final sections, with the names, the totals and the end mark. */
int sink_end(struct sink *sink);

#endif
