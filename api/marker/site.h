/*
 * The sites of named markers.
 *
 * A site gets its number at its first hook and keeps it. A hook that takes the trap carries the
 * whole site, and each facility writes it to the trace when it first sees it. A direct hook carries
 * only the number, so the site goes by trap or message beforehand, once for each stamp of the
 * thread: whatever could bring a facility that does not know it, a fork included, moves the stamp.
 */
#pragma once

#include "api/marker/marker.h"
#include "api/swtrace.h"

INLINE bool site_is_announced(const struct swtrace_site *site, uint64_t thread_stamp)
{
    return __atomic_load_n(&site->stamp, __ATOMIC_ACQUIRE) == thread_stamp;
}

/* Numbers the site if need be. False when no number is left. */
HIDDEN bool swtrace_site_describe(struct swtrace_site *site, struct probe_site *description);

/* Does nothing unless the thread has lanes whose facility may not know the site. */
HIDDEN void swtrace_site_announce(struct swtrace_site *site, const struct probe_site *description);
