#include "loader/window.h"

#include <errno.h>
#include <stdlib.h>

#include "loader/clock.h"
#include "loader/pump.h"

#define WINDOW_TRIES 3

struct kept {
    struct ring_copy copy;
    uint64_t words[];
};

/* Copies newest first, away from the writers, so that the window has no hole however fast they are.
 */
static int pump_ring_window(struct flow *flow, char *room, size_t stride)
{
    const struct ring *ring = &flow->ring;
    struct facility_file *totals = &flow->sink->progress->totals;
    uint64_t lost = READ_ONCE(ring->lane->lost), time = clock_now();
    uint64_t cursor = flow->stream->cursor, section = 0;
    size_t count = 0;
    /* If this process is held up, the writers can lap the ring before the first copy. */
    for (int try = 0; try < WINDOW_TRIES && !count; try++) {
        uint64_t head = ring_head(ring);
        section = lane_section(head) + (lane_offset(head) != 0);
        for (; section > lane_section(cursor) && count < ring->count; section--, count++) {
            struct kept *kept = (struct kept *)(room + count * stride);
            if (!ring_copy(ring, section - 1, RING_WAIT, kept->words + LOSS_HOOK / 8, &kept->copy))
                break;
        }
    }
    bool copied = count;
    flow->aged = section > lane_section(cursor);
    for (; count; section++) {
        struct kept *kept = (struct kept *)(room + --count * stride);
        int status = flow_save(flow, kept->words + LOSS_HOOK / 8, &kept->copy,
                               section == lane_section(cursor) ? lane_offset(cursor) : 0);
        if (status)
            return status;
    }

    uint64_t forgotten = flow->sink->facility->state->forgotten;
    uint64_t whole = flow->first_time      ? flow->first_time
                     : forgotten && copied ? forgotten
                                           : clock_now();
    if (flow->aged && whole > totals->whole_from)
        totals->whole_from = whole;
    return flow_end(flow, lost, time);
}

int pump_window(struct sink *sink, uint64_t *oldest)
{
    const struct state *state = sink->facility->state;
    size_t stride = sizeof(struct kept) + LOSS_HOOK + state->geometry.section_size;
    char *room = malloc(stride * state->geometry.sections[LANE_KERNEL]);
    int status = room ? 0 : loader_fail(ENOMEM, "cannot copy the buffers: %m");
    *oldest = clock_now();
    for (uint32_t index = 0; !status && index < stream_index(state, LANE_MTE, 0); index++) {
        struct flow flow = flow_of(sink, index);
        status = flow.ring.count ? pump_ring_window(&flow, room, stride) : 0;
        if (flow.first_time && flow.first_time < *oldest)
            *oldest = flow.first_time;
    }
    free(room);
    return status;
}
