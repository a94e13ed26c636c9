/* The calls behind the named markers, swtrace/pthread.h and -finstrument-functions. */
#include <string.h>

#include "api/marker/fast.h"

#define KIND(kind) ((uint32_t)(kind) << NRM2_SITE_BITS)
#define SLOW static __attribute__((noinline))

_Static_assert(SWTRACE_MARK_ASYNC_BEGIN == 2 * NRM2_MARK_ASYNC &&
                   SWTRACE_MARK_FLOW_OUT == 2 * NRM2_MARK_FLOW &&
                   SWTRACE_MARK_COUNTER == 2 * NRM2_MARK_COUNTER,
               "a public mark is twice its kind, and one more for an end");

/* The hook's minor code lacks the site's number. False when nobody can have recorded it. */
static bool send_mark(struct swtrace_site *site, struct hook hook, uint64_t first, uint64_t second)
{
    if (swtrace_route(hook.major) == ROUTE_NOWHERE)
        return false;
    struct {
        struct probe_site site;
        uint64_t values[2];
    } packet = {.values = {first, second}};
    if (!swtrace_site_describe(site, &packet.site)) {
        swtrace_refuse(NRM2_REFUSED_SITE, hook.major);
        return false;
    }
    hook.minor |= packet.site.number;
    hook.values = packet.values;
    swtrace_site_announce(site, &packet.site);
    swtrace_send(&hook);
    /* In case the hook has just found another facility. */
    swtrace_site_announce(site, &packet.site);
    return true;
}

/* In one register, so that the fast path can jump to the slow path and needs no frame. */
struct shape {
    uint16_t major, count;
    uint32_t minor;
};

SLOW struct swtrace_site *slow_mark(struct swtrace_site *site, struct shape shape, uint64_t first,
                                    uint64_t second, uint64_t caller)
{
    if (is_bystander())
        return NULL;
    if (swtrace_table_short(DIRECT_LIBRARY, values_word(shape.major, shape.minor, shape.count),
                            first, second, site))
        return site;
    struct hook hook = {PROBE_MARK, shape.major, shape.minor, shape.count, .caller = caller};
    return send_mark(site, hook, first, second) ? site : NULL;
}

INLINE bool fast_mark(struct swtrace_site *site, uint32_t major, uint32_t minor, uint32_t count,
                      uint64_t first, uint64_t second)
{
    fast_thread *thread = fast_tls_thread();
    return fast_gate_is_open(thread, DIRECT_LIBRARY, major) &&
           likely(site_is_announced(site, thread->stamp)) &&
           write_short(thread, values_word(major, minor | site->number, count), count, first,
                       second);
}

/* Returns the site, or NULL when nothing was recorded. */
INLINE struct swtrace_site *mark(struct swtrace_site *site, uint32_t major, uint32_t minor,
                                 uint32_t count, uint64_t first, uint64_t second)
{
    if (fast_mark(site, major, minor, count, first, second))
        return site;
    return slow_mark(site, (struct shape){major, count, minor}, first, second, CALLER);
}

SLOW void slow_plain(uint32_t major, uint32_t minor, uint32_t count, uint64_t value,
                     uint64_t caller)
{
    if (!is_bystander() &&
        !swtrace_table_short(DIRECT_LIBRARY, values_word(major, minor, count), value, 0, NULL))
        swtrace_send(
            &(struct hook){PROBE_HOOK, major, minor, count, .values = &value, .caller = caller});
}

/* A hook without a site. */
INLINE void plain(uint32_t major, uint32_t minor, uint32_t count, uint64_t value, uint64_t caller)
{
    if (!fast_short(DIRECT_LIBRARY, values_word(major, minor, count), count, value, 0))
        slow_plain(major, minor, count, value, caller);
}

struct swtrace_site *swtrace_span_begin(struct swtrace_site *site)
{
    return mark(site, NRM2_MAJOR_MARK, KIND(NRM2_MARK_SPAN), 0, 0, 0);
}

void swtrace_span_end(struct swtrace_site *site)
{
    mark(site, NRM2_MAJOR_MARK, KIND(NRM2_MARK_SPAN) | NRM2_MINOR_EXIT, 0, 0, 0);
}

struct swtrace_site *swtrace_primitive_begin(struct swtrace_site *site, uint32_t count,
                                             uint64_t object, uint64_t mutex)
{
    return mark(site, NRM2_MAJOR_PTHREAD, KIND(NRM2_MARK_SPAN), count > 1 ? 2 : 1, object, mutex);
}

void swtrace_primitive_end(struct swtrace_site *site, int64_t result)
{
    mark(site, NRM2_MAJOR_PTHREAD, KIND(NRM2_MARK_SPAN) | NRM2_MINOR_EXIT, 1, result, 0);
}

/*
 * Between two recordings the markers are idle, so the open SWTRACE_BEGINs that are left from the
 * earlier recording are out of date.
 */
INLINE struct nest open_begins(fast_thread *thread)
{
    uint64_t id = thread->facility_id, theirs = thread->begun.facility_id;
    if (unlikely(id != theirs) && id && theirs)
        thread->begun.nest = (struct nest){0};
    return thread->begun.nest;
}

INLINE void push_begin(fast_thread *thread, bool recorded)
{
    struct nest nest = open_begins(thread);
    if (recorded)
        thread->begun.facility_id = thread->facility_id;
    if (recorded || nest.depth) {
        nest_push(&nest, recorded);
        thread->begun.nest = nest;
    }
}

/* Whether the end must be recorded. `otherwise` is the answer when no begin is open. */
INLINE bool pop_begin(fast_thread *thread, bool otherwise)
{
    struct nest nest = open_begins(thread);
    if (!nest.depth)
        return otherwise;
    bool recorded = nest_pop(&nest);
    thread->begun.nest = nest;
    return recorded;
}

/* A thread without a state has recorded a begin, so an end with no open begin may be its end. */
static bool begun_without_state;

SLOW void slow_begin(struct swtrace_site *site, uint64_t caller)
{
    bool recorded =
        slow_mark(site, (struct shape){NRM2_MAJOR_MARK, 0, KIND(NRM2_MARK_BEGIN)}, 0, 0, caller);
    struct thread *thread = this_thread();
    if (thread != &swtrace_stateless)
        push_begin(to_fast(thread), recorded);
    else if (recorded)
        WRITE_ONCE(begun_without_state, true);
}

void swtrace_begin(struct swtrace_site *site)
{
    if (fast_mark(site, NRM2_MAJOR_MARK, KIND(NRM2_MARK_BEGIN), 0, 0, 0))
        push_begin((fast_thread *)swtrace_tls_offset, true);
    else
        slow_begin(site, CALLER);
}

#define END_MINOR (KIND(NRM2_MARK_BEGIN) | NRM2_MINOR_EXIT)

SLOW void slow_end(uint64_t caller)
{
    struct thread *thread = this_thread();
    if (thread->stamp != current_stamp())
        swtrace_route(NRM2_MAJOR_MARK);
    if (pop_begin(to_fast(thread), READ_ONCE(begun_without_state)))
        slow_plain(NRM2_MAJOR_MARK, END_MINOR, 0, 0, caller);
}

void swtrace_end(void)
{
    fast_thread *thread = (fast_thread *)READ_ONCE(swtrace_tls_offset);
    if (unlikely(!(uintptr_t)thread || thread->stamp != current_stamp()))
        slow_end(CALLER);
    else if (pop_begin(thread, false))
        plain(NRM2_MAJOR_MARK, END_MINOR, 0, 0, CALLER);
}

void swtrace_mark_value(struct swtrace_site *site, enum swtrace_mark which, uint64_t value)
{
    mark(site, NRM2_MAJOR_MARK, KIND(which / 2) | (which % 2 ? NRM2_MINOR_EXIT : 0), 1, value, 0);
}

static void event(struct swtrace_site *site, int64_t value, const char *text, uint64_t caller)
{
    if (swtrace_route(NRM2_MAJOR_MARK) == ROUTE_NOWHERE)
        return;
    struct probe_buffer buffer = {text ? strnlen(text, NRM2_MAX_BUFFER_SIZE + 1) : 0,
                                  (uintptr_t)text};
    struct hook hook = {.kind = PROBE_MARK,
                        .major = NRM2_MAJOR_MARK,
                        .minor = KIND(NRM2_MARK_EVENT),
                        .value_count = 1,
                        .buffer_count = 1,
                        .buffers = &buffer,
                        .caller = caller};
    if (!text || buffer.size > NRM2_MAX_BUFFER_SIZE)
        swtrace_refuse(text ? NRM2_REFUSED_LENGTH : NRM2_REFUSED_NULL, NRM2_MAJOR_MARK);
    else
        send_mark(site, hook, value, 0);
}

void swtrace_event(struct swtrace_site *site, int64_t value, const char *text)
{
    event(site, value, text, CALLER);
}

void swtrace_snapshot(const char *reason)
{
    static struct swtrace_site site = {.name = NRM2_SNAPSHOT_SITE};
    if (swtrace_semaphore.any)
        event(&site, 0, reason ? reason : "", CALLER);
}

#define ENTRY_WORD values_word(NRM2_MAJOR_FUNCTION, NRM2_FUNCTION_ENTRY, 2)

SLOW void slow_entry(uint64_t function, uint64_t frame, uint64_t caller)
{
    if (!is_bystander() && !swtrace_table_short(DIRECT_LIBRARY, ENTRY_WORD, function, frame, NULL))
        swtrace_send(&(struct hook){PROBE_HOOK, NRM2_MAJOR_FUNCTION, NRM2_FUNCTION_ENTRY, 2,
                                    .values = (uint64_t[]){function, frame}, .caller = caller});
}

/* Weak, so that a program with hooks of its own can still link the archive. */
#define INSTRUMENTATION __attribute__((visibility("default"), weak))

INSTRUMENTATION void __cyg_profile_func_enter(void *function, void *caller)
{
    if (!swtrace_semaphore.any)
        return;
    uint64_t frame = nrm2_frame((uintptr_t)__builtin_dwarf_cfa(), (uintptr_t)caller, CALLER);
    if (!fast_short(DIRECT_LIBRARY, ENTRY_WORD, 2, (uintptr_t)function, frame))
        slow_entry((uintptr_t)function, frame, (uintptr_t)caller);
}

INSTRUMENTATION void __cyg_profile_func_exit(void *function, void *caller)
{
    if (swtrace_semaphore.any)
        plain(NRM2_MAJOR_FUNCTION, NRM2_FUNCTION_EXIT, 1, (uintptr_t)function, (uintptr_t)caller);
}
