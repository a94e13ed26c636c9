/*
 * Finds each thread's event loop: the call of poll, select or epoll_wait to which it keeps coming
 * back. A loop's turn may poll too, as for a DNS answer or a child's output, and that is no turn.
 */
#pragma once

#include "names/keymap.h"
#include "nrm2/calls.h"
#include "nrm2/nrm2.h"

struct loop {
    uint32_t call, descriptor; /* the latter of an epoll instance, and otherwise 0 */
    bool has_calls;            /* the trace has the calls themselves, and not only their waits */
    bool is_waiting, was_seen; /* for the model of intervals */

    uint64_t count, first, last;
    struct loop *other; /* of the same thread, until loops_choose() */
};

/* Takes each hook of a pass into a table by tid, which starts empty. False without memory. */
bool loops_note(struct keymap *loops, enum nrm2_arch arch, const struct nrm2_hook *hook);

/* After that pass, leaves one loop for each thread that has any. */
void loops_choose(struct keymap *loops);

/* Whether the thread of this hook goes back to its loop's call with it. */
bool loop_polls(const struct loop *loop, const struct nrm2_hook *hook);

void loops_free(struct keymap *loops);
