/* One row of `calls`. */
#ifndef POST_REPORT_CALL_H
#define POST_REPORT_CALL_H

#include "post/model/intervals.h"

struct call {
    const struct label *label;
    uint64_t start, duration, self; /* of a folded row: its first call's start, and the sums */
    uint64_t count;                 /* 1 unless it is folded */
    uint64_t object;
    int64_t result;
    uint32_t pid, tid, thread, depth, recursion;
    uint8_t ending;
    bool start_unseen, has_result;
    bool ended;
};

static inline bool call_is_open(const struct call *call)
{
    return call->start_unseen || call->ending != ENDED_SEEN;
}

/* Where calls go next. False when nothing more can be taken. */
struct call_sink {
    void *context;
    bool (*take)(void *context, const struct call *call);
};

#endif
