#include "loader/pump.h"

#include "loader/check.h"
#include "loader/clock.h"
#include "loader/names.h"
#include "loader/sieve.h"
#include "loader/undo.h"

struct flow flow_of(struct sink *sink, uint32_t index)
{
    const struct state *state = sink->facility->state;
    struct flow flow = {.sink = sink, .stream = &sink->streams[index]};
    flow.kind = index / state->geometry.cpus;
    flow.cpu = index % state->geometry.cpus;
    flow.ring = ring_of(sink->facility, flow.kind, flow.cpu);
    return flow;
}

/* `section` has room for a loss hook in front of it, which it gets if `lost` has grown. */
static int emit(struct flow *flow, uint64_t *hooks, struct nrm2_section section, uint64_t lost,
                uint64_t time)
{
    struct stream *stream = flow->stream;
    if (lost > stream->lost_noted) {
        hooks -= LOSS_HOOK / 8;
        section.size +=
            nrm2_encode(hooks, &(struct nrm2_new_hook){NRM2_MAJOR_BOOK, NRM2_BOOK_LOSS, time,
                                                       NRM2_VALUES(lost - stream->lost_noted)});
        section.hooks++;
    } else {
        lost = stream->lost_noted;
    }
    section.type = NRM2_SECTION_TRACE;
    section.cpu = flow->cpu;
    section.lane = flow->kind;
    section.lost = lost - stream->lost_base;
    section.data = hooks;
    int status = sink_section(flow->sink, &section);
    if (!status) {
        flow->sink->progress->totals.lost += lost - stream->lost_noted;
        stream->lost_noted = lost;
        stream->in_file = true;
    }
    return status;
}

int flow_save(struct flow *flow, uint64_t *words, const struct ring_copy *copy, uint32_t from)
{
    struct stream *stream = flow->stream;
    struct facility_file *totals = &flow->sink->progress->totals;
    struct check check = {
        .direct = flow->ring.direct,
        .from = from,
        .not_before = flow->sink->facility->state->forgotten,
        .now = clock_now(),
        .floor = stream->floor,
    };
    check_section(words, copy->size, &check);
    sieve_section(flow->sink->facility, words, &check);
    if (check.end > check.start) {
        uint64_t *hooks = words + check.start / 8;
        struct nrm2_section section = {.hooks = check.hooks + check.bookkeeping,
                                       .newest_time = check.newest,
                                       .size = check.end - check.start};
        /* A spoiled slot cannot claim more losses than the lane has had. */
        uint64_t lost =
            copy->lost_before <= READ_ONCE(flow->ring.lane->lost) ? copy->lost_before : 0;
        int status = emit(flow, hooks, section, lost, hooks[1]);
        if (status)
            return status;
        if (check.addresses)
            names_note(flow->sink, hooks, section.size);
        flow->first_time = flow->first_time ? flow->first_time : hooks[1];
    }
    stream->cursor = copy->next;
    stream->floor = check.floor;
    flow->aged |= check.aged;
    totals->hooks += check.hooks;
    totals->trapped += flow->ring.direct ? 0 : check.application;
    totals->spoiled += check.spoiled;
    return 0;
}

int flow_end(struct flow *flow, uint64_t lost, uint64_t time)
{
    struct stream *stream = flow->stream;
    if (lost <= stream->lost_noted && (stream->in_file || flow->kind != LANE_KERNEL))
        return 0;
    uint64_t room[LOSS_HOOK / 8];
    time = time > stream->floor ? time : stream->floor;
    if (lost > stream->lost_noted)
        stream->floor = time;
    return emit(flow, room + LOSS_HOOK / 8, (struct nrm2_section){.newest_time = time}, lost, time);
}

static int pump_lane(struct flow *flow, enum ring_patience patience)
{
    struct facility *facility = flow->sink->facility;
    struct stream *stream = flow->stream;
    const struct ring *ring = &flow->ring;
    uint64_t *words = facility->buffer + LOSS_HOOK / 8;
    bool consume = flow->sink->streams == facility->state->streams;

    /* Only up to here, so that one busy lane cannot keep the others waiting. */
    uint64_t lost = READ_ONCE(ring->lane->lost), time = clock_now(), end = ring_head(ring);
    if (end < stream->cursor || lane_section(end) - lane_section(stream->cursor) > ring->count) {
        flow->sink->progress->totals.spoiled++;
        stream->cursor = end;
    }
    int moved = 0;
    struct ring_copy copy;
    while (stream->cursor < end &&
           ring_copy(ring, lane_section(stream->cursor), patience, words, &copy) &&
           copy.next > stream->cursor) {
        undo_begin(facility->state, consume ? stream : NULL);
        int status =
            undo_end(facility->state, flow_save(flow, words, &copy, lane_offset(stream->cursor)));
        if (status)
            return status;
        moved++;
        if (consume)
            ring_release(ring, stream->cursor);
    }
    /* Also when nothing moved: applications can write a direct lane's limit. */
    if (consume && READ_ONCE(ring->lane->limit) != lane_section(stream->cursor) + ring->count)
        ring_release(ring, stream->cursor);
    if (patience != RING_WAIT)
        return moved;
    flow->sink->progress->totals.spoiled += stream->cursor < end;
    undo_begin(facility->state, consume ? stream : NULL);
    int status = undo_end(facility->state, flow_end(flow, lost, time));
    return status ? status : moved;
}

int pump_lanes(struct sink *sink, enum ring_patience patience)
{
    int total = 0;
    for (uint32_t index = 0; index < stream_index(sink->facility->state, LANE_MTE, 0); index++) {
        struct flow flow = flow_of(sink, index);
        int moved = flow.ring.count ? pump_lane(&flow, patience) : 0;
        if (moved < 0)
            return moved;
        total += moved;
    }
    return total;
}
