/* The fast path of a copy of the library that keeps its threads' states in a table. */
#include "api/marker/fast.h"

/* NULL if the gate is closed, or if the fast path for thread-local storage has had its try. */
INLINE struct thread *thread_with_open_gate(enum direct_open who, uint8_t major)
{
    struct thread *thread = READ_ONCE(swtrace_tls_offset) ? NULL : swtrace_find_thread();
    return thread && READ_ONCE(thread->open[major]) & who ? thread : NULL;
}

bool swtrace_table_short(enum direct_open who, uint64_t word, uint64_t first, uint64_t second,
                         const struct swtrace_site *site)
{
    struct thread *thread = thread_with_open_gate(who, nrm2_word_major(word));
    if (!thread || (site && !site_is_announced(site, thread->stamp)))
        return false;
    if (site)
        word |= nrm2_word(0, 0, 0, site->number);
    return write_short(to_fast(thread), word, 2, first, second);
}

bool swtrace_table_long(uint32_t major, uint32_t minor, uint32_t count, const uint64_t *values)
{
    struct thread *thread =
        major < NRM2_MAJORS ? thread_with_open_gate(DIRECT_APPLICATION, major) : NULL;
    return thread && write_long(to_fast(thread), values_word(major, minor, count), values);
}
