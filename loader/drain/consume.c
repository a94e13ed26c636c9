#include "loader/drain/consume.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "loader/common/clock.h"
#include "loader/drain/check.h"
#include "loader/metadata/names.h"
#include "loader/output/limits.h"
#include "loader/output/queue.h"
#include "loader/output/trim_buffer.h"
#include "loader/output/undo.h"
#include "loader/probes/function_filter.h"

/* Less room than this is not worth another header. */
#define LEAST_PIECE 1024
/* A byte of hooks can bring several bytes of names, which are known only once it is saved. */
#define NAMED_SHARE 8

struct flow flow_of(struct sink *sink, uint32_t index)
{
    const struct state *state = sink->facility->state;
    struct flow flow = {.sink = sink, .stream = &sink->streams[index]};
    flow.kind = index / state->geometry.cpus;
    flow.cpu = index % state->geometry.cpus;
    flow.ring = ring_of(sink->facility, flow.kind, flow.cpu);
    return flow;
}

/* `hooks` has room for a loss hook in front of it, which it gets if the stream has new losses. */
static int emit(struct flow *flow, uint64_t *hooks, const struct piece *piece, uint64_t lost)
{
    struct stream *stream = flow->stream;
    lost = lost > stream->lost_noted ? lost : stream->lost_noted;
    struct change change = {.hooks = piece->hooks,
                            .trapped = flow->ring.direct ? 0 : piece->application,
                            .lost = lost - stream->lost_noted + stream->omitted};
    struct nrm2_section section = {.type = NRM2_SECTION_TRACE,
                                   .cpu = flow->cpu,
                                   .lane = flow->kind,
                                   .hooks = piece->hooks + piece->bookkeeping,
                                   .newest_time = piece->newest,
                                   .lost = lost - stream->lost_base + stream->omitted,
                                   .size = piece->size};
    if (change.lost) {
        uint64_t time = piece->size ? hooks[1] : piece->newest;
        hooks -= LOSS_HOOK / 8;
        section.size += nrm2_encode(hooks, &(struct nrm2_new_hook){NRM2_MAJOR_BOOK, NRM2_BOOK_LOSS,
                                                                   time, NRM2_VALUES(change.lost)});
        section.hooks++;
    }
    section.data = hooks;
    int status = trim_buffer_is_needed(flow->sink) ? trim_buffer_add(flow->sink, &section, &change)
                                                   : append_section(flow->sink, &section, &change);
    if (!status) {
        stream->lost_noted = lost;
        stream->omitted = 0;
        stream->in_file = true;
    }
    return status;
}

/* As much of `rest` as the file's limits allow in one section. Empty once the file is full. */
static struct piece next_piece(struct sink *sink, const uint64_t *hooks, const struct piece *rest,
                               bool addresses)
{
    if (!limits_apply(sink) || trim_buffer_is_needed(sink))
        return *rest;
    struct facility_file *totals = &sink->progress->totals;
    uint64_t room = limits_room_for_hooks(sink);
    struct piece piece = {0};
    if (!totals->full && room >= SECTION_HEADER + LOSS_HOOK + LEAST_PIECE) {
        room -= SECTION_HEADER + LOSS_HOOK;
        uint64_t share = addresses ? room / NAMED_SHARE : room;
        room = MIN(room, limits_room_in_sections(sink));
        share = MIN(MAX(share, LEAST_PIECE), room);
        if (rest->size <= share)
            return *rest;
        piece = limits_cut(hooks, rest->size, share);
        if (!piece.size)
            piece = limits_cut(hooks, rest->size, room);
    }
    totals->full |= !piece.size;
    return piece;
}

/* Takes a saved piece off `rest`, which then starts with a thread hook again. */
static uint64_t *step_over(uint64_t *hooks, struct piece *rest, const struct piece *piece)
{
    rest->size -= piece->size;
    rest->hooks -= piece->hooks;
    rest->bookkeeping -= piece->bookkeeping;
    rest->application -= piece->application;
    if (!rest->size)
        return hooks;
    hooks += (piece->size - NRM2_THREAD_HOOK) / 8;
    rest->size += nrm2_encode_thread(hooks, hooks[NRM2_THREAD_HOOK / 8 + 1], piece->ids);
    rest->bookkeeping++;
    return hooks;
}

int flow_save(struct flow *flow, uint64_t *words, const struct ring_copy *copy, uint32_t from)
{
    struct sink *sink = flow->sink;
    struct stream *stream = flow->stream;
    struct facility_file *totals = &sink->progress->totals;
    struct check check = {
        .direct = flow->ring.direct,
        .from = from,
        .not_before = sink->facility->state->forgotten,
        .now = clock_now(),
        .floor = stream->floor,
    };
    check_section(words, copy->size, &check);
    function_filter_apply(sink->facility, words, &check);
    /* A spoiled slot cannot claim more losses than the lane has had. */
    uint64_t lost = copy->lost_before <= READ_ONCE(flow->ring.lane->lost) ? copy->lost_before : 0;
    uint64_t *hooks = words + check.start / 8;
    struct piece rest = {check.end > check.start ? check.end - check.start : 0,
                         check.hooks,
                         check.bookkeeping,
                         check.application,
                         check.newest,
                         0};
    for (struct piece piece;
         rest.size && (piece = next_piece(sink, hooks, &rest, check.addresses)).size;
         hooks = step_over(hooks, &rest, &piece)) {
        int status = emit(flow, hooks, &piece, lost);
        if (status)
            return status;
        if (check.addresses)
            sink->progress->addresses += names_note(sink, hooks, piece.size);
        flow->first_time = flow->first_time ? flow->first_time : hooks[1];
        totals->full |= limits_room_in_sections(sink) < LEAST_PIECE;
    }
    stream->cursor = copy->next;
    stream->floor = check.floor;
    stream->omitted += rest.hooks;
    totals->limit_lost += rest.hooks;
    flow->aged |= check.aged;
    totals->spoiled += check.spoiled;
    return 0;
}

int flow_end(struct flow *flow, uint64_t lost, uint64_t time)
{
    struct stream *stream = flow->stream;
    bool has_lost = lost > stream->lost_noted || stream->omitted;
    if (!has_lost && (stream->in_file || flow->kind != LANE_KERNEL))
        return 0;
    uint64_t room[LOSS_HOOK / 8];
    time = time > stream->floor ? time : stream->floor;
    if (has_lost)
        stream->floor = time;
    return emit(flow, room + LOSS_HOOK / 8, &(struct piece){.newest = time}, lost);
}

/* A lane as a round found it. The round goes no further, so that it ends however busy that is. */
struct turn {
    struct flow flow;
    uint64_t lost, time, end;
};

static struct turn begin_turn(struct flow flow)
{
    struct turn turn = {.flow = flow, .lost = READ_ONCE(flow.ring.lane->lost)};
    turn.time = clock_now();
    turn.end = ring_head(&flow.ring);
    struct stream *stream = flow.stream;
    if (turn.end < stream->cursor ||
        lane_section(turn.end) - lane_section(stream->cursor) > flow.ring.count) {
        flow.sink->progress->totals.spoiled++;
        stream->cursor = turn.end;
    }
    return turn;
}

/* The stream, if saving uses its hooks up. */
static struct stream *consumed(const struct flow *flow)
{
    return flow->sink->streams == flow->sink->facility->state->streams ? flow->stream : NULL;
}

/* Also when nothing has moved: applications can write a direct lane's limit. */
static void release(const struct flow *flow)
{
    const struct ring *ring = &flow->ring;
    if (consumed(flow) &&
        READ_ONCE(ring->lane->limit) != lane_section(flow->stream->cursor) + ring->count)
        ring_release(ring, flow->stream->cursor);
}

/* Returns 1, 0 if the lane has no section to give, or a negative errno. */
static int move_section(struct turn *turn, enum ring_patience patience)
{
    struct flow *flow = &turn->flow;
    uint64_t *words = flow->sink->facility->buffer + LOSS_HOOK / 8, cursor = flow->stream->cursor;
    struct ring_copy copy;
    if (cursor >= turn->end ||
        !ring_copy(&flow->ring, lane_section(cursor), patience, words, &copy) ||
        copy.next <= cursor)
        return 0;
    struct state *state = flow->sink->facility->state;
    undo_begin(state, consumed(flow));
    int status = undo_end(state, flow_save(flow, words, &copy, lane_offset(cursor)));
    release(flow);
    return status ? status : 1;
}

static int end_turn(struct turn *turn, enum ring_patience patience)
{
    struct flow *flow = &turn->flow;
    release(flow);
    if (patience != RING_WAIT)
        return 0;
    flow->sink->progress->totals.spoiled += flow->stream->cursor < turn->end;
    struct state *state = flow->sink->facility->state;
    undo_begin(state, consumed(flow));
    return undo_end(state, flow_end(flow, turn->lost, turn->time));
}

/* With that much of the log beside it, whose sections can be somewhat larger than its records. */
static bool takes_a_section(struct sink *sink, uint64_t log)
{
    return !sink->progress->totals.full &&
           (!sink_is_queued(sink) || queue_has_room(sink->facility, 2 * log));
}

/* In parts, since the drain would have to wait for a queue that cannot take all at once. */
int consume_log(struct sink *sink)
{
    uint64_t part = sink_is_queued(sink) ? MAX(limits_of(sink)->queue_size / 8,
                                               sink->facility->state->geometry.section_size)
                                         : UINT64_MAX;
    int status = 0;
    for (uint64_t left;
         !status && (left = limits_unsaved_mte(sink)) && takes_a_section(sink, MIN(left, part));)
        status = sink_new_mte(sink, part);
    return status;
}

/* The lane that is furthest behind goes first, so a full queue or file costs all their newest. */
static int take_turns(struct sink *sink, struct turn *turns, size_t count,
                      enum ring_patience patience)
{
    int moved = 0;
    while (count && (patience == RING_WAIT || takes_a_section(sink, limits_unsaved_mte(sink)))) {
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

int consume_lanes(struct sink *sink, enum ring_patience patience)
{
    size_t lanes = stream_index(sink->facility->state, LANE_MTE, 0), count = 0;
    struct turn *turns = malloc(lanes * sizeof *turns);
    int status = turns ? 0 : loader_fail(ENOMEM, "cannot empty the buffers: %m");
    for (uint32_t index = 0; !status && index < lanes; index++) {
        struct flow flow = flow_of(sink, index);
        if (!flow.ring.count)
            continue;
        turns[count] = begin_turn(flow);
        if (flow.stream->cursor < turns[count].end)
            count++;
        else
            status = end_turn(&turns[count], patience);
    }
    status = status ? status : take_turns(sink, turns, count, patience);
    free(turns);
    return status;
}

static int save_queued(struct sink *sink, const struct queued *queued, bool *seen)
{
    const struct nrm2_section_header *header = &queued->header;
    struct facility *facility = sink->facility;
    uint32_t index = stream_index(facility->state, header->lane, header->cpu);
    struct flow flow = flow_of(sink, index);
    uint64_t lost = facility->state->streams[index].lost_base + header->lost;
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
    const char *data = stored.expanded_size ? nrm2_expand(&facility->codec, &stored) : stored.data;
    if (!data)
        return loader_fail(errno, "cannot read the queue in %s: %m", facility->folder);
    size_t loss = queued->lost ? LOSS_HOOK : 0;
    struct ring_copy copy = {.size =
                                 (stored.expanded_size ? stored.expanded_size : stored.size) - loss,
                             .lost_before = lost,
                             .next = flow.stream->cursor};
    return flow_save(&flow, memcpy(facility->buffer + LOSS_HOOK / 8, data + loss, copy.size), &copy,
                     0);
}

int consume_queue(struct sink *sink)
{
    bool *seen = calloc(stream_index(sink->facility->state, LANE_MTE, 0), sizeof *seen);
    int status = seen ? 0 : loader_fail(ENOMEM, "%m");
    /* A recorder can be killed between writing a section and taking it off the queue. */
    const struct outfile *output = &sink->facility->state->output_file.output;
    off_t size = output->regular ? outfile_size(output) : 0;
    uint64_t place = 0, landed = size > 0 ? size : 0;
    for (const struct queued *queued; !status && (queued = queue_next(sink->facility, &place));) {
        if (queued->header.type == NRM2_SECTION_TRACE &&
            queued->offset + SECTION_HEADER + queued->header.data_size > landed)
            status = save_queued(sink, queued, seen);
    }
    free(seen);
    return status;
}
