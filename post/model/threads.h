/* The names of threads, as of the hooks seen so far. A zeroed table is empty. */
#ifndef POST_MODEL_THREADS_H
#define POST_MODEL_THREADS_H

#include "names/keymap.h"
#include "nrm2/nrm2.h"

struct threads {
    struct keymap by_tid;
};

/* Takes in an MTE hook. False without memory. */
bool threads_note(struct threads *threads, const struct nrm2_hook *hook);

/* The name's size is 0 when the trace has not named the thread. */
struct nrm2_buffer threads_name(const struct threads *threads, uint32_t tid);

void threads_free(struct threads *threads);

#endif
