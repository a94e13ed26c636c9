/*
 * The direct lane's fast path. It fails, having written nothing, whenever there is more to do.
 *
 * It does not ask whether the thread's state is current. Only the slow path renews the clock's
 * anchor, and only for a thread that is up to date, so any change is noticed within ROUTE_LIFE_NS.
 * A fork cannot wait that long: it wipes `anchor_life`, which returns once the parent's anchor is
 * too old.
 *
 * Nor does it compare a time with the thread's last. Anchored times lag the clock, so the next
 * anchor starts later, and the drain keeps each lane's times rising.
 */
#ifndef MARKER_FAST_H
#define MARKER_FAST_H

#include "api/marker/encode.h"

/* For the slow paths, where a coarse clock could give a thread one time twice. */
INLINE uint64_t advance(struct thread *thread, uint64_t time)
{
    uint64_t least = thread->last_time + 1;
    return thread->last_time = time > least ? time : least;
}

#if defined(__x86_64__)
#include "api/marker/x86_64.h"

INLINE uint64_t cycles_to_ns(uint64_t cycles, uint64_t scale)
{
    return (unsigned __int128)cycles * scale >> 64;
}

/* False when the anchor must be renewed. */
INLINE bool anchored_time(uint64_t life, uint64_t *time)
{
    uint64_t cycles = read_cycles();
    if (unlikely(cycles - swtrace_thread.anchor >= life))
        return false;
    *time = swtrace_thread.clock_offset + cycles_to_ns(cycles, swtrace_thread.cycle_scale);
    return true;
}

INLINE bool fast_time(enum direct_open who, uint64_t word, uint64_t *time)
{
    return likely(swtrace_thread.open[(uint8_t)nrm2_word_major(word)] & who) &&
           anchored_time(swtrace_process.anchor_life, time);
}

/* The hook has at most `most` values, which is at most two. */
INLINE bool fast_short(enum direct_open who, uint64_t word, uint32_t most, uint64_t first,
                       uint64_t second)
{
    uint64_t time;
    return fast_time(who, word, &time) && likely(append_short(word, time, most, first, second));
}

/* `values` has room for FAST_VALUES, and `count` is at most that. */
INLINE bool fast_long(enum direct_open who, uint32_t major, uint32_t minor, uint32_t count,
                      const uint64_t *values)
{
    uint64_t time, word = values_word(major, minor, count);
    return likely(major < NRM2_MAJORS) && fast_time(who, word, &time) &&
           likely(append_long(word, time, values));
}

#else

#define FAST_VALUES 8
#define fast_short(...) false
#define fast_long(...) false

#endif

#endif
