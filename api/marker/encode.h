/* A hook as the pieces that are copied to a lane or a mailbox, so that large ones need little
 * stack. */
#pragma once

#include "api/marker/marker.h"

struct piece {
    const void *from;
    uint64_t words;
};

/* A buffer's length word, and its last bytes padded to a word. */
struct buffer_ends {
    uint64_t size, tail;
};

struct encoded {
    struct piece *pieces, *end; /* the first is the thread hook, which is left out when it can be */
    struct buffer_ends *ends;
    uint32_t length; /* without the thread hook */
    uint64_t thread[3];
    uint64_t words[5]; /* an address mark, the hook's header, its count of values */
    uint64_t caller[3];
};

/* Declares `name`, with as much room as this hook needs. */
#define ENCODED(name, hook)                                           \
    struct piece name##_pieces[4 + 3 * (size_t)(hook)->buffer_count]; \
    struct buffer_ends name##_ends[(hook)->buffer_count + 1];         \
    struct encoded name;                                              \
    (name).pieces = name##_pieces, (name).ends = name##_ends

INLINE uint64_t values_word(uint32_t major, uint32_t minor, uint32_t count)
{
    return nrm2_word(NRM2_HOOK_HEADER + 8 * count, NRM2_TYPE_VALUES, major, minor);
}

/* Leaves the time, and the IDs in the thread hook, to the caller. */
HIDDEN void swtrace_encode(struct encoded *encoded, const struct hook *hook, bool wide);

INLINE void set_time(struct encoded *encoded, uint64_t time)
{
    encoded->thread[1] = encoded->words[1] = encoded->caller[1] = time;
    if (encoded->pieces[1].words > 3)
        encoded->words[3] = time;
}
