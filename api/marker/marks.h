/* Writing a hook of one of the library's own major codes. */
#pragma once

#include "api/marker/fast.h"

#define KIND(kind) ((uint32_t)(kind) << NRM2_SITE_BITS)
#define NOINLINE __attribute__((noinline))
#define SLOW static NOINLINE

/* In one register, so that the fast path can jump to the slow path and needs no frame. */
struct shape {
    uint16_t major, count;
    uint32_t minor;
};

/* The slow paths of mark() and plain(). */
HIDDEN struct swtrace_site *swtrace_slow_mark(struct swtrace_site *site, struct shape shape,
                                              uint64_t first, uint64_t second, uint64_t caller);
HIDDEN void swtrace_slow_plain(uint32_t major, uint32_t minor, uint32_t count, uint64_t value,
                               uint64_t caller);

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
    return swtrace_slow_mark(site, (struct shape){major, count, minor}, first, second, CALLER);
}

/* A hook without a site. */
INLINE void plain(uint32_t major, uint32_t minor, uint32_t count, uint64_t value, uint64_t caller)
{
    if (!fast_short(DIRECT_LIBRARY, values_word(major, minor, count), count, value, 0))
        swtrace_slow_plain(major, minor, count, value, caller);
}
