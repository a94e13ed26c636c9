/* The direct lane's fast path. It fails, having written nothing, whenever there is more to do. */
#ifndef MARKER_FAST_H
#define MARKER_FAST_H

#include "api/marker/encode.h"

/* An anchor's error exceeds the gap between two hooks, and a thread's times must advance. */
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
INLINE bool anchored_time(struct thread *thread, uint64_t *time)
{
    uint64_t cycles = read_cycles();
    if (unlikely(cycles - thread->anchor >= thread->anchor_life))
        return false;
    *time = advance(thread, thread->clock_offset + cycles_to_ns(cycles, thread->cycle_scale));
    return true;
}

INLINE bool fast_open(uint32_t major, enum direct_open who)
{
    const struct thread *thread = &swtrace_thread;
    return likely(thread->stamp == current_stamp()) && likely(major < NRM2_MAJORS) &&
           likely(READ_ONCE(thread->open[major]) & who);
}

/* After fast_open(). The hook has at most two values. */
INLINE bool fast_word(uint64_t word, uint64_t first, uint64_t second)
{
    uint64_t time;
    return anchored_time(&swtrace_thread, &time) &&
           likely(append_short(&swtrace_thread, word, time, first, second));
}

INLINE bool fast_short(enum direct_open who, uint32_t major, uint32_t minor, uint32_t count,
                       uint64_t first, uint64_t second)
{
    return fast_open(major, who) && fast_word(values_word(major, minor, count), first, second);
}

/* `values` has room for FAST_VALUES, and `count` is at most that. */
INLINE bool fast_long(enum direct_open who, uint32_t major, uint32_t minor, uint32_t count,
                      const uint64_t *values)
{
    struct thread *thread = &swtrace_thread;
    uint64_t time;
    return fast_open(major, who) && anchored_time(thread, &time) &&
           likely(append_long(thread, values_word(major, minor, count), time, values));
}

#else

#define FAST_VALUES 8
#define fast_open(...) false
#define fast_word(...) false
#define fast_short(...) false
#define fast_long(...) false

#endif

#endif
