/* The USDT probes that a binary declares in its notes. */
#pragma once

#include "elf/binary.h"

struct usdt_probe {
    const char *provider, *name, *arguments;
    uint64_t offset, semaphore_offset; /* in the file; the semaphore's is 0 when there is none */
    int64_t semaphore_distance;        /* in memory, from the site */
    const char *problem;               /* why it may fire too seldom or too often, or NULL */
};

/* One entry per site, so a name can repeat. The array and its strings belong to the binary. */
size_t usdt_probes(struct binary *binary, const struct usdt_probe **probes);
