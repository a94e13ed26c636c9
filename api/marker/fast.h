/*
 * The direct lane's fast path. It fails, having written nothing, whenever there is more to do.
 *
 * It does not ask whether the thread's state is current. Only the slow path renews the clock's
 * anchor, and only for a thread that is up to date, so any change is noticed within ROUTE_LIFE_NS.
 * A fork cannot wait that long: it wipes `anchor_life`, which returns once the parent's anchor is
 * too old.
 *
 * The fast path also does not ask whether the state is in thread-local storage: its first test is
 * of swtrace_fast_gate, which opens only if so. A copy of the library that keeps the states in a
 * table (threads.c) therefore always fails here, and then tries the functions of fast.c.
 *
 * Nor does the fast path compare a time with the thread's last. Anchored times lag the clock, so
 * the next anchor starts later, and the drain keeps each lane's times rising.
 */
#pragma once

#include "api/marker/encode.h"
#include "api/marker/site.h"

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
INLINE bool anchored_time(fast_thread *thread, uint64_t life, uint64_t *time)
{
    uint64_t cycles = read_cycles();
    if (unlikely(cycles - thread->anchor >= life))
        return false;
    *time = thread->clock_offset + cycles_to_ns(cycles, thread->cycle_scale);
    return true;
}

/* The hook has at most `most` values, which is at most two. */
INLINE bool write_short(fast_thread *thread, uint64_t word, uint32_t most, uint64_t first,
                        uint64_t second)
{
    uint64_t time;
    return anchored_time(thread, swtrace_process.anchor_life, &time) &&
           likely(append_short(thread, word, time, most, first, second));
}

/* `values` has room for FAST_VALUES, and the hook has at most that many. */
INLINE bool write_long(fast_thread *thread, uint64_t word, const uint64_t *values)
{
    uint64_t time;
    return anchored_time(thread, swtrace_process.anchor_life, &time) &&
           likely(append_long(thread, word, time, values));
}

#else

#define FAST_VALUES 8
typedef struct thread fast_thread;
#define to_fast(thread) (thread)
#define write_short(thread, word, most, first, second) \
    ((void)(thread), (void)(word), (void)(most), (void)(first), (void)(second), false)
#define write_long(thread, word, values) ((void)(thread), (void)(word), (void)(values), false)

#endif

INLINE bool fast_gate_is_open(enum direct_open who, uint8_t major)
{
    return likely(__atomic_load_n(&swtrace_fast_gate, __ATOMIC_ACQUIRE)[major] & who);
}

/* NULL unless the state is in thread-local storage, which it is once the gate was seen open. */
INLINE fast_thread *fast_tls_thread(void)
{
    return (fast_thread *)READ_ONCE(swtrace_tls_offset);
}

INLINE bool fast_short(enum direct_open who, uint64_t word, uint32_t most, uint64_t first,
                       uint64_t second)
{
    return fast_gate_is_open(who, nrm2_word_major(word)) &&
           write_short(fast_tls_thread(), word, most, first, second);
}

INLINE bool fast_long(enum direct_open who, uint32_t major, uint32_t minor, uint32_t count,
                      const uint64_t *values)
{
    return likely(major < NRM2_MAJORS) && fast_gate_is_open(who, major) &&
           write_long(fast_tls_thread(), values_word(major, minor, count), values);
}

/* fast.c: the same for a thread whose state is in the table. `site` may be NULL. */
HIDDEN bool swtrace_table_short(enum direct_open who, uint64_t word, uint64_t first,
                                uint64_t second, const struct swtrace_site *site);
HIDDEN bool swtrace_table_long(uint32_t major, uint32_t minor, uint32_t count,
                               const uint64_t *values);
