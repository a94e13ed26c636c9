/*
 * Reads a wrapping lane without blocking its writers. The writers can therefore overtake the
 * reader, which counts what it has missed.
 */
#pragma once

#include "loader/lanes/ring.h"

struct tail {
    struct ring ring;
    const uint64_t *at, *stop; /* the unread part of the copy in `words`; not validated */
    uint64_t ids;              /* the reader's: the thread of the hook at `at` */
    uint64_t blind_until;      /* hooks before this time may have been missed */
    uint64_t missed_bytes, misses;

    uint64_t cursor, end, lost;
    uint64_t *words;
};

/* False without memory. The caller frees `words`. */
bool tail_open(struct tail *tail, struct ring ring);

/* Sets how far to read: up to what has been written by now. */
void tail_aim(struct tail *tail);

/* Makes `at` point to at least a hook's header. False when there is no more to read. */
bool tail_settle(struct tail *tail);

/* Gives up on the rest of the copy, which is malformed. */
void tail_spoiled(struct tail *tail);

/* How many sections the writers are ahead. */
uint64_t tail_backlog(const struct tail *tail);
