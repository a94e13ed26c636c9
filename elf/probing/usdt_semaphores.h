/*
 * The kernel knows a probe's semaphore by its offset in the file. In a process that starts while
 * the probe is attached, it raises the semaphore once, in the first writable mapping of that page
 * of the file. When the probe goes, it lowers it once for each read-only mapping of the site's
 * page.
 *
 * lld and mold let segments share pages of the file. The count then goes to the copy at the end of
 * the RELRO segment, so that the probe never fires, or is lowered more often than it was raised, so
 * that the kernel leaves the breakpoint in.
 */
#pragma once

#include <stdbool.h>

#include "elf/probing/usdt.h"

/* False when the file has no aligned, writable word for the semaphore. */
bool semaphore_locate(const struct binary *binary, uint64_t address, uint64_t *offset);

/* Whether the kernel would miscount the probe's semaphore in that way. */
bool semaphore_is_miscounted(const struct binary *binary, const struct usdt_probe *probe);

/* The offset to attach the probe with. */
static inline uint64_t semaphore_for_kernel(const struct binary *binary,
                                            const struct usdt_probe *probe)
{
    return semaphore_is_miscounted(binary, probe) ? 0 : probe->semaphore_offset;
}
