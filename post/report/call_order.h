/*
 * Intervals in the order of their starts, each with its end, in flat memory. Most intervals end
 * soon, and wait for their ends in a window of recent rows. A first pass notes the ends of the few
 * that outlast the window.
 */
#ifndef POST_REPORT_CALL_ORDER_H
#define POST_REPORT_CALL_ORDER_H

#include "names/keymap.h"
#include "post/report/call.h"

/* What the first pass found on one thread. */
struct call_thread {
    uint32_t pid, tid;
    bool selected;      /* one of its intervals is selected */
    struct call *stack; /* open when the thread or tracing ended, innermost first */
    size_t depth, capacity;
};

/* Start from a zeroed one. */
struct call_order {
    struct call_thread *threads; /* by the model's number */
    size_t thread_count;
    uint64_t count; /* of selected intervals, after the first pass */
    bool failed;    /* for want of memory */

    struct call_sink sink;
    bool stopped;
    struct keymap late; /* calls by serial */
    struct call *window;
    uint64_t first, next, capacity;
};

struct interval_sink call_order_first_pass(struct call_order *order);
struct interval_sink call_order_second_pass(struct call_order *order, struct call_sink sink);

/* Gives the calls that still wait, after the second pass. */
void call_order_flush(struct call_order *order);

void call_order_free(struct call_order *order);

#endif
