#include "loader/output/append.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "loader/output/queue.h"

struct nrm2_section append_form(const struct sink *sink, const struct nrm2_section *section)
{
    struct facility *facility = sink->facility;
    return facility->state->settings.limits.compress ? nrm2_compress(&facility->codec, *section)
                                                     : *section;
}

static void take_back_queued(struct sink *sink)
{
    struct facility_file *totals = &sink->progress->totals;
    uint64_t place = 0;
    for (const struct queued *section; (section = queue_next(sink->facility, &place));) {
        totals->bytes = section->offset < totals->bytes ? section->offset : totals->bytes;
        totals->hooks -= section->hooks;
        totals->lost += section->hooks;
        totals->unwritten += section->hooks;
    }
}

int append_failed(struct sink *sink, int error)
{
    const struct facility_file *totals = &sink->progress->totals;
    if (!sink_is_queued(sink))
        outfile_rewind(sink->output, sink->fd, (off_t)sink->progress->writer.bytes);
    else if (totals->bytes == sink->progress->writer.bytes)
        take_back_queued(sink);
    char kept[64] = "nothing was written", queued[64] = "";
    if (totals->bytes)
        snprintf(kept, sizeof kept, "the %" PRIu64 " hooks written so far are readable",
                 totals->hooks);
    if (totals->unwritten)
        snprintf(queued, sizeof queued, ", and %" PRIu64 " that were queued are lost",
                 totals->unwritten);
    return loader_fail(
        error, "cannot write %s: %s; %s%s",
        strcmp(sink->output->writing, "-") ? sink->output->writing : "standard output",
        error == ECANCELED ? "gave up waiting for it" : strerror(error), kept, queued);
}

static void describe_file(const struct state *state, struct nrm2_writer *writer)
{
    writer->cpus = state->geometry.cpus;
    writer->interval_id = state->interval_id;
    writer->counters = state->settings.metrics.count;
    /* Readers count from the first section's, and a file may span several intervals. */
    writer->start_time = writer->sections ? state->start_time : state->first_start_time;
}

/* Returns 0 or an errno. */
static int enqueue(struct sink *sink, const struct nrm2_section *stored,
                   const struct change *change)
{
    struct nrm2_writer *writer = &sink->progress->writer;
    struct queued *queued = queue_add(sink->facility, stored->size);
    if (!queued)
        return queue_error(sink->facility);
    queued->offset = writer->bytes;
    queued->hooks = change->hooks;
    queued->lost = change->lost;
    queued->header = nrm2_header_for(writer, stored);
    memcpy(queued->data, stored->data, stored->size);
    writer->sections++;
    writer->bytes += SECTION_HEADER + stored->size;
    return 0;
}

int append_section(struct sink *sink, const struct nrm2_section *section,
                   const struct change *change)
{
    const struct state *state = sink->facility->state;
    struct nrm2_writer *writer = &sink->progress->writer;
    struct nrm2_section stored = append_form(sink, section);
    describe_file(state, writer);
    if (!writer->sections)
        sink->progress->first_start = writer->start_time;
    uint64_t limit = state->settings.limits.size;
    int error = limit && writer->bytes + SECTION_HEADER + stored.size > limit ? EFBIG
                : sink_is_queued(sink) ? enqueue(sink, &stored, change)
                                       : -nrm2_write_section(writer, sink->fd, &stored);
    if (error)
        return append_failed(sink, error);
    struct facility_file *totals = &sink->progress->totals;
    totals->bytes = writer->bytes;
    totals->hooks += change->hooks;
    totals->trapped += change->trapped;
    totals->lost += change->lost;
    totals->hook_bytes += stored.type == NRM2_SECTION_TRACE && change->hooks ? section->size : 0;
    return 0;
}
