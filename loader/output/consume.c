#include "loader/output/consume.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "loader/metadata/mte.h"
#include "loader/output/flow.h"
#include "loader/output/limits.h"
#include "loader/output/queue.h"

struct turn {
    struct flow flow;
    struct ring ring;
};

/* Applications can write anything to a direct lane's head. */
static void check_mark(struct turn *turn)
{
    struct stream *stream = turn->flow.stream;
    if (stream->mark.head < stream->cursor ||
        lane_section(stream->mark.head) - lane_section(stream->cursor) > turn->ring.count) {
        turn->flow.writer->progress->totals.spoiled++;
        stream->cursor = stream->mark.head;
    }
}

/* Also when nothing has moved: applications can write a direct lane's limit. */
static void release(const struct turn *turn)
{
    if (turn->flow.writer->facility)
        ring_release(&turn->ring, turn->flow.stream->cursor);
}

/* Returns 1, 0 if the lane has no section to give, or a negative errno. */
static int move_section(struct turn *turn, enum ring_patience patience)
{
    struct flow *flow = &turn->flow;
    uint64_t *words = flow->writer->buffer + LOSS_HOOK / 8;
    uint64_t cursor = flow->stream->cursor, end = flow->stream->mark.head;
    bool was_open = lane_section(cursor) == lane_section(end);
    struct ring_copy copy;
    if (cursor >= end || (was_open && patience == RING_CLOSED_ONLY) ||
        !ring_copy(&turn->ring, lane_section(cursor), patience, words, &copy) ||
        copy.next <= cursor)
        return 0;
    if (was_open) {
        copy.size = MIN(copy.size, lane_offset(end));
        copy.next = MIN(copy.next, end);
    }
    step_begin(flow->writer, flow->stream);
    int status = step_end(flow->writer, flow_save(flow, words, &copy, lane_offset(cursor)));
    release(turn);
    return status ?: 1;
}

static int end_turn(struct turn *turn, enum ring_patience patience)
{
    struct flow *flow = &turn->flow;
    const struct lane_mark *mark = &flow->stream->mark;
    release(turn);
    if (patience != RING_WAIT)
        return 0;
    flow->writer->progress->totals.spoiled += flow->stream->cursor < mark->head;
    step_begin(flow->writer, flow->stream);
    return step_end(flow->writer, flow_end(flow, mark->lost, mark->time));
}

/* Whether a section fits beside `log` bytes of records, doubled to allow for section overhead. */
static bool takes_a_section(struct writer *writer, uint64_t log)
{
    return !writer->progress->totals.full &&
           (!writer->queue || queue_has_room(writer->queue, 2 * log));
}

static int consume_log_part(struct writer *writer, uint64_t most)
{
    struct records records;
    int64_t end = mte_read_some(writer->facility, writer->progress->mte_saved, most, &records);
    step_begin(writer, NULL);
    int status =
        end < 0 ? (int)end : writer_add_records(writer, &records, mte_lost(writer->facility));
    if (!status)
        writer->progress->mte_saved = end;
    records_free(&records);
    return step_end(writer, status);
}

/* Writes in parts, since the drain would block on a queue too small for the whole log. */
int consume_log(struct writer *writer, bool all)
{
    uint64_t part = writer->queue && !all ? MAX(limits_of(writer)->queue_size / 8,
                                                writer->state->geometry.section_size)
                                          : UINT64_MAX;
    int status = 0;
    for (uint64_t left; !status && (left = limits_unsaved_mte(writer)) &&
                        (all || takes_a_section(writer, MIN(left, part)));)
        status = consume_log_part(writer, part);
    return status;
}

/* The lane that is furthest behind goes first, so that a full queue or file loses the newest hooks
 * of every lane, not all the hooks of some. */
static int take_turns(struct writer *writer, struct turn *turns, size_t count,
                      enum ring_patience patience)
{
    int moved = 0;
    while (count &&
           (patience == RING_WAIT || takes_a_section(writer, limits_unsaved_mte(writer)))) {
        struct turn *next = turns;
        for (struct turn *turn = turns + 1; turn < turns + count; turn++)
            next = turn->flow.stream->floor < next->flow.stream->floor ? turn : next;
        int result = move_section(next, patience);
        if (!result) {
            result = end_turn(next, patience);
            *next = turns[--count];
        }
        if (result < 0)
            return result;
        moved += result;
    }
    return moved;
}

int consume_lanes(struct writer *writer, const struct facility *facility,
                  enum ring_patience patience)
{
    size_t lanes = stream_index(writer->state, LANE_MTE, 0), count = 0;
    struct turn *turns = malloc(lanes * sizeof *turns);
    int status = turns ? 0 : loader_fail(ENOMEM, "cannot empty the buffers: %m");
    for (uint32_t index = 0; !status && index < lanes; index++) {
        struct flow flow = flow_of(writer, index);
        turns[count] = (struct turn){flow, ring_of(facility, flow.kind, flow.cpu)};
        if (!turns[count].ring.count)
            continue;
        check_mark(&turns[count]);
        if (flow.stream->cursor < flow.stream->mark.head)
            count++;
        else
            status = end_turn(&turns[count], patience);
    }
    status = status ?: take_turns(writer, turns, count, patience);
    free(turns);
    return status;
}

static int save_queued(struct writer *writer, const struct queued *queued, bool *seen)
{
    const struct nrm2_section_header *header = &queued->header;
    uint32_t index = stream_index(writer->state, header->lane, header->cpu);
    struct flow flow = flow_of(writer, index);
    uint64_t lost = writer->state->streams[index].lost_base + header->lost;
    if (!seen[index]) {
        flow.stream->lost_base = flow.stream->lost_noted = lost - queued->lost;
        flow.stream->floor = 0;
    }
    seen[index] = true;
    if (!queued->hooks)
        return 0;
    struct nrm2_section stored = {.data = queued->data,
                                  .size = header->data_size,
                                  .expanded_size = header->uncompressed_size,
                                  .packing = header->packing};
    const char *data = stored.expanded_size ? nrm2_expand(&writer->codec, &stored) : stored.data;
    if (!data)
        return loader_fail(errno, "cannot read the recorder's queue: %m");
    size_t loss = queued->lost ? LOSS_HOOK : 0;
    struct ring_copy copy = {.size = (stored.expanded_size ?: stored.size) - loss,
                             .lost_before = lost,
                             .next = flow.stream->cursor};
    return flow_save(&flow, memcpy(writer->buffer + LOSS_HOOK / 8, data + loss, copy.size), &copy,
                     0);
}

int consume_queue(struct writer *writer, const struct queue *queue)
{
    bool *seen = calloc(stream_index(writer->state, LANE_MTE, 0), sizeof *seen);
    int status = seen ? 0 : loader_fail(ENOMEM, "%m");
    /* A recorder can be killed between writing a section and taking it off the queue. */
    const struct outfile *output = &writer->state->output_file.output;
    off_t size = output->regular ? outfile_size(output) : 0;
    uint64_t position = 0, landed = size > 0 ? size : 0;
    for (const struct queued *queued; !status && (queued = queue_next(queue, &position));) {
        if (queued->header.type == NRM2_SECTION_TRACE &&
            queued->offset + SECTION_HEADER + queued->header.data_size > landed)
            status = save_queued(writer, queued, seen);
    }
    free(seen);
    return status;
}
