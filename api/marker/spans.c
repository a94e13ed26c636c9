/*
 * SWTRACE_SPAN and -finstrument-functions. Their intervals nest, unless fibers or coroutines take
 * turns on the thread. From the first sign of that, each end says which begin is its own. Until
 * then, ends stay as short as they can be.
 */
#include "api/marker/marks.h"

/*
 * ---- Spans ----
 *
 * A span's `begun` is the time of its begin. The time of a hook that takes the trap is not known
 * here. Such a begin carries a number instead, but only once a span of this process has ended out
 * of turn. Until then its `begun` has ANONYMOUS, the thread, and a count.
 */

#define BEGIN_MINOR KIND(NRM2_MARK_SPAN)
#define END_MINOR (KIND(NRM2_MARK_SPAN) | NRM2_MINOR_EXIT)
#define ANONYMOUS (1ull << 62)
#define COUNT_BITS 32

static uint64_t numbers;

INLINE bool fast_open(fast_thread *thread, const struct swtrace_site *site)
{
    return likely(thread->open[NRM2_MAJOR_MARK] & DIRECT_LIBRARY) &&
           likely(site_is_announced(site, thread->stamp)) &&
           write_span_begin(thread, values_word(NRM2_MAJOR_MARK, BEGIN_MINOR | site->number, 0));
}

INLINE uint64_t anonymous(const struct thread *thread, uint32_t count)
{
    return ANONYMOUS | (lane_hash((uintptr_t)thread) >> (COUNT_BITS + 2)) << COUNT_BITS | count;
}

SLOW struct swtrace_span slow_open(struct swtrace_site *site, uint64_t outer, uint64_t caller)
{
    if (is_bystander())
        return (struct swtrace_span){0};
    struct thread *thread = this_thread();
    bool has_tried = fast_tls_thread();
    outer = has_tried ? outer : thread->innermost;
    if (!READ_ONCE(swtrace_tls_offset) && fast_open(to_fast(thread), site))
        return (struct swtrace_span){READ_ONCE(thread->innermost), outer};

    uint64_t before = thread->last_time, number = 0;
    if (READ_ONCE(swtrace_process.spans_overlap))
        number = NRM2_SPAN_NUMBER | __atomic_add_fetch(&numbers, 1, __ATOMIC_RELAXED);
    bool is_recorded = swtrace_slow_mark(
        site, (struct shape){NRM2_MAJOR_MARK, !!number, BEGIN_MINOR}, number, 0, caller);
    uint64_t begun = number
                         ?: thread->last_time != before ? thread->last_time
                                                        : anonymous(thread, ++thread->spans);
    thread->innermost = is_recorded ? begun : outer;
    return (struct swtrace_span){is_recorded ? begun : 0, outer};
}

struct swtrace_span swtrace_span_open(struct swtrace_site *site)
{
    fast_thread *thread = fast_tls_thread();
    if (unlikely(!(uintptr_t)thread))
        return slow_open(site, 0, CALLER);
    uint64_t outer = thread->innermost;
    if (!fast_open(thread, site))
        return slow_open(site, outer, CALLER);
    return (struct swtrace_span){thread->innermost, outer};
}

SLOW void slow_close(struct swtrace_site *site, struct swtrace_span span, uint64_t caller)
{
    struct thread *thread = this_thread();
    /* Threads without a state share one, which says nothing about any of them. */
    bool in_turn = thread->innermost == span.begun || thread == &swtrace_stateless;
    uint64_t value = span.begun;
    if (span.begun >> 62 == 1)
        value = span.begun != anonymous(thread, span.begun) ? NRM2_SPAN_ELSEWHERE
                : thread->innermost                         ? NRM2_SPAN_NOT_INNERMOST
                                                            : NRM2_SPAN_ON_THREAD;
    bool overlap = READ_ONCE(swtrace_process.spans_overlap);
    if (!in_turn && !overlap)
        WRITE_ONCE(swtrace_process.spans_overlap, true);
    /* Another thread may have ended a span from the middle of this thread's. */
    bool tells = !in_turn || (overlap && value == span.begun);
    /* After this, no span that is open now counts as the innermost. */
    thread->innermost = in_turn ? span.outer : 0;
    if (!fast_mark(site, NRM2_MAJOR_MARK, END_MINOR, tells, value, 0))
        swtrace_slow_mark(site, (struct shape){NRM2_MAJOR_MARK, tells, END_MINOR}, value, 0,
                          caller);
}

void swtrace_span_close(struct swtrace_site *site, struct swtrace_span span)
{
    fast_thread *thread = fast_tls_thread();
    if (likely((uintptr_t)thread) && likely(thread->innermost == span.begun) &&
        likely(!READ_ONCE(swtrace_process.spans_overlap)) &&
        fast_mark(site, NRM2_MAJOR_MARK, END_MINOR, 0, 0, 0))
        thread->innermost = span.outer;
    else
        slow_close(site, span, CALLER);
}

/*
 * ---- Functions ----
 *
 * An entry always has its place on the stack. Exits have it from the first that is far from
 * the thread's previous hook, since the thread may be switching stacks.
 */

#define ENTRY_WORD values_word(NRM2_MAJOR_FUNCTION, NRM2_FUNCTION_ENTRY, 2)

INLINE bool is_near(uint64_t frame, uint64_t last)
{
    return frame - last + NRM2_SAME_STACK <= 2 * NRM2_SAME_STACK;
}

SLOW void slow_call(uint32_t minor, uint32_t count, uint64_t function, uint64_t frame,
                    uint64_t caller)
{
    if (!swtrace_table_short(DIRECT_LIBRARY, values_word(NRM2_MAJOR_FUNCTION, minor, count),
                             function, frame, NULL))
        swtrace_send(&(struct hook){PROBE_HOOK, NRM2_MAJOR_FUNCTION, minor, count,
                                    .values = (uint64_t[]){function, frame}, .caller = caller});
}

SLOW void slow_entry(uint64_t function, uint64_t frame, uint64_t place, uint64_t caller)
{
    if (is_bystander())
        return;
    this_thread()->last_frame = place;
    slow_call(NRM2_FUNCTION_ENTRY, 2, function, frame, caller);
}

SLOW void slow_exit(uint64_t function, uint64_t place, uint64_t caller, bool has_left)
{
    if (is_bystander())
        return;
    struct thread *thread = this_thread();
    thread->switches_stacks |= thread->last_frame && !is_near(place, thread->last_frame);
    thread->last_frame = place;
    uint32_t count = thread->switches_stacks ? 2 : 1;
    uint64_t frame = nrm2_frame(place, 0, has_left);
    if (!fast_short(DIRECT_LIBRARY, values_word(NRM2_MAJOR_FUNCTION, NRM2_FUNCTION_EXIT, count), 2,
                    function, frame))
        slow_call(NRM2_FUNCTION_EXIT, count, function, frame, caller);
}

/* Weak, so that a program with hooks of its own can still link the archive. */
#define INSTRUMENTATION __attribute__((visibility("default"), weak))

INSTRUMENTATION void __cyg_profile_func_enter(void *function, void *caller)
{
    if (!swtrace_semaphore.any)
        return;
    uint64_t place = (uintptr_t)__builtin_dwarf_cfa();
    uint64_t frame = nrm2_frame(place, (uintptr_t)caller, CALLER);
    fast_thread *thread = fast_tls_thread();
    if (fast_gate_is_open(thread, DIRECT_LIBRARY, NRM2_MAJOR_FUNCTION) &&
        likely(write_short(thread, ENTRY_WORD, 2, (uintptr_t)function, frame)))
        thread->last_frame = place;
    else
        slow_entry((uintptr_t)function, frame, place, (uintptr_t)caller);
}

INSTRUMENTATION void __cyg_profile_func_exit(void *function, void *caller)
{
    if (!swtrace_semaphore.any)
        return;
    uint64_t place = (uintptr_t)__builtin_dwarf_cfa();
    fast_thread *thread = fast_tls_thread();
    if (fast_gate_is_open(thread, DIRECT_LIBRARY, NRM2_MAJOR_FUNCTION) &&
        likely(is_near(place, thread->last_frame) && !thread->switches_stacks) &&
        likely(write_short(thread, values_word(NRM2_MAJOR_FUNCTION, NRM2_FUNCTION_EXIT, 1), 1,
                           (uintptr_t)function, 0)))
        thread->last_frame = place;
    else
        slow_exit((uintptr_t)function, place, (uintptr_t)caller, CALLER == (uintptr_t)caller);
}
