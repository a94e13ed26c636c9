#include "loader/flight/tail.h"

#include <stdlib.h>

#include "loader/common/clock.h"

#define MOST_TRIES 4
/* The writers wake the drain when they have filled this share of the lane. */
#define WAKE_SHARE 16

bool tail_open(struct tail *tail, struct ring ring)
{
    *tail = (struct tail){.ring = ring, .words = malloc(ring.section_size)};
    tail->at = tail->stop = tail->words;
    return tail->words;
}

static void miss(struct tail *tail, uint64_t bytes)
{
    tail->missed_bytes += bytes;
    tail->misses++;
    tail->blind_until = clock_now();
}

void tail_spoiled(struct tail *tail)
{
    miss(tail, (tail->stop - tail->at) * sizeof *tail->at);
    tail->at = tail->stop;
}

void tail_aim(struct tail *tail)
{
    tail->end = ring_head(&tail->ring);
    /* Applications can write a direct lane's head. */
    if (tail->end < tail->cursor) {
        miss(tail, 0);
        tail->cursor = lane_head(lane_section(tail->end), 0);
    }
    ring_wake_after(&tail->ring, tail->end, howmany(tail->ring.count, WAKE_SHARE));
    /* The trace itself reports hooks that found no room. */
    uint64_t lost = READ_ONCE(tail->ring.lane->lost);
    if (lost != tail->lost)
        tail->blind_until = clock_now();
    tail->lost = lost;
}

uint64_t tail_backlog(const struct tail *tail)
{
    return lane_section(ring_head(&tail->ring)) - lane_section(tail->cursor);
}

/* Goes on a little ahead of the oldest section, which the writers are about to take. */
static bool escape(struct tail *tail)
{
    const struct ring *ring = &tail->ring;
    uint64_t backlog = tail_backlog(tail);
    if (backlog < ring->count || backlog > INT64_MAX)
        return false;
    uint64_t skipped = backlog - ring->count + 1 + ring->count / 8;
    miss(tail, skipped * ring->section_size - lane_offset(tail->cursor));
    tail->cursor = lane_head(lane_section(tail->cursor) + skipped, 0);
    return true;
}

static bool load(struct tail *tail)
{
    struct ring_copy copy;
    int tries = 0;
    while (!ring_copy(&tail->ring, lane_section(tail->cursor), RING_WAIT, tail->words, &copy)) {
        if (++tries > MOST_TRIES || !escape(tail))
            return false;
    }
    if (copy.next <= tail->cursor)
        return false;
    uint32_t from = lane_offset(tail->cursor);
    tail->at = tail->words + (MIN(from, copy.size)) / 8;
    tail->stop = tail->words + copy.size / 8;
    tail->cursor = copy.next;
    if (tries && copy.size >= NRM2_HOOK_HEADER && tail->words[1] < tail->blind_until)
        tail->blind_until = tail->words[1];
    return true;
}

bool tail_settle(struct tail *tail)
{
    while (tail->stop - tail->at < NRM2_HOOK_HEADER / 8) {
        if (tail->cursor >= tail->end || !load(tail))
            return false;
    }
    return true;
}
