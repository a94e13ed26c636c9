#include "loader/output/output_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/drain/consume.h"
#include "loader/drain/stacks.h"
#include "loader/flight/window.h"
#include "loader/metadata/compact.h"
#include "loader/metadata/mte.h"
#include "loader/output/limits.h"
#include "loader/output/queue.h"
#include "loader/output/trim_buffer.h"
#include "loader/output/undo.h"

void output_file_let_go(struct facility *facility)
{
    queue_close(facility);
    if (facility->output_fd >= 0)
        outfile_close(facility->output_fd);
    facility->output_fd = -1;
}

/* The sink of the open output, placed behind its last whole section. */
static int output_file_sink(struct facility *facility, struct sink *sink)
{
    struct output_file *output_file = &facility->state->output_file;
    if (facility->output_fd < 0 || facility->output_serial != output_file->serial) {
        output_file_let_go(facility);
        int fd = outfile_reopen(&output_file->output);
        if (fd < 0)
            return fd;
        facility->output_fd = fd;
        facility->output_serial = output_file->serial;
    }
    *sink = (struct sink){facility, &output_file->output, facility->output_fd,
                          &output_file->progress, .streams = facility->state->streams};
    if (output_file->queued && queue_error(facility))
        return append_failed(sink, queue_error(facility));
    /* A queue's thread writes at offsets, and nobody need wait for the file while it does. */
    if (!output_file->queued)
        outfile_rewind(&output_file->output, facility->output_fd,
                       (off_t)output_file->progress.writer.bytes);
    return 0;
}

void output_file_close(struct facility *facility)
{
    struct state *state = facility->state;
    output_file_let_go(facility);
    state->output_file = (struct output_file){.serial = state->output_file.serial + 1};
    for (size_t i = 0; i < stream_index(state, LANE_KINDS, 0); i++)
        state->streams[i].in_file = false;
}

int output_file_start(struct facility *facility)
{
    const struct facility_settings *settings = &facility->state->settings;
    struct output_file *output_file = &facility->state->output_file;
    if (output_file->complete) {
        struct sink sink;
        /* A file that the user has taken away, or a pipe, is followed by a new one. */
        if (!output_file->output.regular || outfile_size(&output_file->output) < 0 ||
            output_file_sink(facility, &sink)) {
            output_file_close(facility);
        } else {
            output_file->progress.writer = output_file->before_end;
            output_file->complete = false;
            return output_file_sink(facility, &sink);
        }
    }
    if (output_file->open)
        return 0;
    int fd = outfile_open(&output_file->output, facility->state->output_path, OUTFILE_TRACE,
                          &settings->invoker);
    if (fd < 0)
        return fd;
    output_file_let_go(facility);
    facility->output_fd = fd;
    facility->output_serial = output_file->serial;
    int status = settings->private && settings->limits.queue_size ? queue_open(facility, true) : 0;
    if (status)
        outfile_remove(&output_file->output);
    output_file->queued = facility->queue;
    output_file->open = !status;
    return status;
}

static int consume_continuous(struct sink *sink, bool thorough)
{
    const struct facility_limits *limits = limits_of(sink);
    /* Near a limit, the older hooks of quiet lanes must not lose their room to a busy one. */
    thorough |= limits_are_near(sink);
    bool log_is_due =
        thorough || (sink_is_queued(sink) && limits_unsaved_mte(sink) > limits->queue_size / 8);
    int status = log_is_due ? consume_log(sink) : 0;
    return status ? status : consume_lanes(sink, thorough ? RING_IF_READY : RING_CLOSED_ONLY);
}

int output_file_advance(struct facility *facility, bool thorough)
{
    const struct state *state = facility->state;
    /* While the drain has the file open, no other command replaces it. */
    if (!state->settings.private && (!state->output_file.open || state->output_file.complete ||
                                     state->tracing == NRM2_STATE_OFF))
        output_file_let_go(facility);
    if (state->tracing == NRM2_STATE_OFF || state->settings.triggered ||
        (state->settings.mode != NRM2_MODE_CONT && !state->settings.private))
        return 0;
    /* A file that has just been delivered stays whole, or absent, until more must be written. */
    if ((!state->output_file.open || state->output_file.complete) &&
        rings_buffered(facility) < state->geometry.section_size / 2)
        return 0;
    struct sink sink;
    int status = output_file_start(facility);
    if (status)
        return status;
    if ((status = output_file_sink(facility, &sink)) || (status = sink_opening(&sink)))
        return status;
    int moved = state->settings.mode == NRM2_MODE_CONT ? consume_continuous(&sink, thorough) : 0;
    int error = state->output_file.queued ? queue_ring(facility) : 0;
    return error && moved >= 0 ? append_failed(&sink, error) : moved;
}

bool facility_is_full(struct facility *facility)
{
    struct state *state = facility->state;
    struct sink sink = {.facility = facility, .progress = &state->output_file.progress};
    if (!limits_apply(&sink) || facility_lock(facility))
        return false;
    /* How much a compressed file holds is known only when it is written. */
    bool full = sink.progress->totals.full ||
                (state->settings.mode == NRM2_MODE_NORM &&
                 (state->settings.limits.compress
                      ? rings_buffered(facility) >= limits_room_in_sections(&sink)
                      : limits_are_near(&sink)));
    facility_unlock(facility, 0);
    return full;
}

void facility_set_patience(struct facility *facility, bool (*gives_up)(uint64_t, bool))
{
    facility->gives_up = gives_up;
}

/* The names come after the hooks, whose oldest says which of them are needed. */
static int write_window(struct sink *sink)
{
    uint64_t oldest;
    int status = consume_window(sink, &oldest);
    if (status)
        return status;
    struct records records;
    mte_collect_all(sink->facility);
    int64_t size = mte_read(sink->facility, 0, &records);
    if (size < 0)
        return (int)size;
    if (sink->progress->totals.whole_from)
        records_compact(&records, oldest);
    status = sink_records(sink, &records);
    records_free(&records);
    return status;
}

/* Everything but the end mark. */
static int write_rest(struct sink *sink)
{
    int status = sink_opening(sink);
    if (status)
        return status;
    mte_collect_all(sink->facility);
    stacks_collect(sink->facility, UINT64_MAX);
    if (sink->facility->state->settings.mode == NRM2_MODE_WRAP)
        return write_window(sink);
    if ((status = sink_new_mte(sink, UINT64_MAX)) || (status = consume_lanes(sink, RING_WAIT)) < 0)
        return status;
    return 0;
}

/* For a sink that leaves the hooks in the lanes. NULL with a message without memory. */
static struct stream *copy_streams(const struct state *state)
{
    size_t count = stream_index(state, LANE_KINDS, 0);
    struct stream *streams = calloc(count, sizeof *streams);
    if (!streams)
        loader_fail(ENOMEM, "%m");
    /* The losses that a continuous file has been told of are not this one's. */
    for (size_t i = 0; streams && i < count; i++) {
        const struct stream *own = &state->streams[i];
        streams[i] = (struct stream){own->cursor, own->floor, own->lost_noted, own->lost_noted,
                                     .omitted = own->omitted};
    }
    return streams;
}

/* Another program, or a shell's >, may have written to the same file. */
static int check_untouched(const struct sink *sink)
{
    struct nrm2_section_header first = {0};
    struct stat file;
    /* Some file systems cannot read a file that is being written. */
    if (!sink->output->regular || fstat(sink->fd, &file) ||
        pread(sink->fd, &first, sizeof first, 0) < 0 ||
        ((uint64_t)file.st_size == sink->progress->writer.bytes &&
         !memcmp(first.magic, NRM2_MAGIC, sizeof first.magic) &&
         first.start_time == sink->progress->first_start))
        return 0;
    return loader_fail(
        EIO, "another program wrote to %s during the recording, and has damaged the trace",
        sink->output->writing);
}

int output_file_complete(struct facility *facility)
{
    struct output_file *output_file = &facility->state->output_file;
    struct sink sink;
    int status = output_file_sink(facility, &sink);
    if (status)
        return status;
    /* Hooks in the trim buffer would die with this process, so the lanes keep theirs. */
    struct stream *copy = NULL;
    if (trim_buffer_is_needed(&sink) && !(sink.streams = copy = copy_streams(facility->state)))
        return -ENOMEM;
    if (!(status = write_rest(&sink))) {
        output_file->before_end = output_file->progress.writer;
        undo_begin(facility->state, NULL);
        status = sink_end(&sink);
    }
    if (!status && output_file->queued && queue_finish(facility))
        status = append_failed(&sink, queue_error(facility));
    if (!status)
        status = check_untouched(&sink);
    trim_buffer_free(&sink);
    free(copy);
    output_file->complete = !status;
    return undo_end(facility->state, status);
}

static int write_snapshot(struct sink *sink)
{
    int status = sink_opening(sink);
    if (!status && sink->facility->queue && !trim_buffer_is_needed(sink))
        status = consume_queue(sink);
    if (!status && !(status = write_rest(sink)))
        status = sink_end(sink);
    trim_buffer_free(sink);
    return status;
}

int output_file_snapshot_into(struct facility *facility, struct outfile *output, int fd)
{
    const struct state *state = facility->state;
    struct progress progress = {0};
    struct sink sink = {facility, output, fd, &progress, .streams = copy_streams(state)};
    int status = !sink.streams               ? -ENOMEM
                 : state->output_file.queued ? queue_open(facility, false)
                                             : 0;
    if (!status && !(status = write_snapshot(&sink)) && !(status = check_untouched(&sink)))
        status = outfile_publish(output, fd);
    if (status && !progress.writer.bytes)
        outfile_remove(output);
    facility->saved = progress.totals;
    free(sink.streams);
    return status;
}

int output_file_snapshot(struct facility *facility, const char *path, const struct invoker *invoker)
{
    int fd = outfile_open(&facility->saved_file, path, OUTFILE_TRACE, invoker);
    if (fd < 0)
        return fd;
    int status = output_file_snapshot_into(facility, &facility->saved_file, fd);
    outfile_close(fd);
    return status;
}
