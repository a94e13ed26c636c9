/*
 * Calls thread by thread, with the async ones last. The first thread's calls go straight to the
 * sink. Those of the other threads wait, in an unnamed file in $TMPDIR once there are many.
 */
#ifndef POST_REPORT_CALL_GROUPS_H
#define POST_REPORT_CALL_GROUPS_H

#include "post/report/call.h"

/* Set `sink`, `threads` and `first`, and zero the rest. */
struct call_groups {
    struct call_sink sink;
    size_t threads; /* above every thread's number */
    size_t first;   /* no thread with a lower number has a call */
    int error;      /* the errno of what failed */

    struct call_group *groups;
    size_t buffered; /* calls in memory */
    int fd;          /* open once `filed` is above 0 */
    uint64_t filed;
};

/* For a struct call_sink. */
bool call_groups_take(void *context, const struct call *call);

/* Gives the calls that have waited, and frees everything. */
void call_groups_finish(struct call_groups *groups);

#endif
