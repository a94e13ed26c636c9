/*
 * The intervals that are open on each thread. All are paired, by their codes alone; a name is
 * looked up only for an interval that has outlasted the shortest limit.
 *
 * The reports pair begins and ends in post/model/intervals/, from hooks in one order of time. This
 * second pairing reads the lanes as they are, since it has to keep up with the writers; the rows
 * for an armed trigger in `make bench` show the margin.
 */
#pragma once

#include "loader/flight/tail.h"
#include "loader/flight/watch.h"
#include "loader/flight/watch_names.h"

/* Intervals of one family nest. Intervals of different families may cross. */
enum family {
    FAMILY_SPAN = 1, /* and wrapped primitives */
    FAMILY_BEGIN,
    FAMILY_FUNCTION,
    FAMILY_CALL,
    FAMILY_PROBE,
    FAMILY_ASYNC,
};

#define FAMILY_SHIFT 60

/* What a begin and its end have in common. */
static inline uint64_t span_key(enum family family, uint64_t identity)
{
    return (uint64_t)family << FAMILY_SHIFT | (identity & ((1ull << FAMILY_SHIFT) - 1));
}

struct open_span {
    uint64_t key, start;
    const struct tail *tail; /* the lane of the begin hook */
    uint32_t code;           /* the site or the system call */
    uint32_t settled;        /* the triggers that the span has fired, or cannot fire */
    bool fired;
};

/* A thread or a task. `spans[0]` is a sentinel with key 0. */
struct watched_thread {
    uint64_t ids;
    struct open_span *spans, *top, *last;
};

/* Set the members up to `sink`, and zero the rest. */
struct watch_spans {
    struct watch_names *names;
    uint64_t shortest; /* of the limits */
    struct watch_sink sink;
    uint64_t blind_until; /* the caller's: the latest of any lane */
    uint64_t untracked;
    struct keymap threads, async;
    struct keymap running;      /* the task that a thread runs, by tid */
    struct keymap interleaving; /* the processes that are known to have fibers, by pid */
};

/*
 * Who owns an interval with that key: the thread, or the task that it runs. NULL without memory.
 * The result is valid until the next spans_sweep() or spans_leave().
 */
struct watched_thread *spans_thread(struct watch_spans *spans, uint64_t ids, uint64_t key);

/* Takes a hook that enters or leaves a task. */
void spans_switch(struct watch_spans *spans, uint64_t ids, const uint64_t *hook);

void spans_make_room(struct watch_spans *spans, struct watched_thread *thread);
void spans_end_slowly(struct watch_spans *spans, struct watched_thread *thread,
                      const struct tail *tail, uint64_t key, uint64_t time);

static inline void spans_begin(struct watch_spans *spans, struct watched_thread *thread,
                               const struct tail *tail, uint64_t key, uint32_t code, uint64_t time)
{
    if (__builtin_expect(thread->top == thread->last, 0))
        spans_make_room(spans, thread);
    *++thread->top = (struct open_span){key, time, tail, code, 0, false};
}

static inline void spans_end(struct watch_spans *spans, struct watched_thread *thread,
                             const struct tail *tail, uint64_t key, uint64_t time)
{
    if (__builtin_expect(thread->top->key == key && time - thread->top->start <= spans->shortest,
                         1))
        thread->top--;
    else
        spans_end_slowly(spans, thread, tail, key, time);
}

/* The end of a span that may not be the innermost. Its `start` is as in enum nrm2_span_end. */
void spans_end_out_of_turn(struct watch_spans *spans, struct watched_thread *thread,
                           const struct tail *tail, struct open_span span, uint64_t time);

/* Takes either end of an async interval, with its one value. */
void spans_async(struct watch_spans *spans, const struct tail *tail, const uint64_t *hook);

/* The thread has ended. */
void spans_leave(struct watch_spans *spans, uint32_t tid, uint64_t time);

/* Fires for the spans that are open past their limits, and forgets spans that cannot end. */
void spans_sweep(struct watch_spans *spans, uint64_t time);

void spans_clear(struct watch_spans *spans);
