/*
 * The short way for the bulk of a large trace: one thread's functions and spans, straight from the
 * file's bytes. It takes only the plainest case, and leaves any other hook to intervals_take().
 * It pairs through the same push() and pop() as stack.c, and halves the time of the `stats` bench.
 */
#include "post/model/intervals/runs.h"

/*
 * In words. If summaries.c takes fewer than WORTH_SUMMARIES, it is skipped for the next
 * SUMMARIES_REST.
 */
#define WORTH_SUMMARIES 64
#define SUMMARIES_REST 1024

static ALWAYS_INLINE bool begin(struct intervals *model, struct thread_stack *thread,
                                const struct nrm2_run *run, uint64_t key, uint64_t position,
                                uint64_t time)
{
    const struct recent_origin *recent = recent_origin(model, key, thread->pid);
    const struct interval *top = thread->top;
    if (unlikely(recent->code != key || recent->owner != origin_owner(model, thread->pid) ||
                 !recent->origin || top->depth >= MOST_DEPTH - 1))
        return false;
    if (unlikely(position && top != thread->frames &&
                 !(top->position && frame_rise(top->position, position) < 0)) &&
        frames_left(thread, position, key))
        return false;
    enter(model, thread, run, recent, position, time);
    return !model->failed;
}

/* Takes the hooks that start in so many words. False if one of them needs intervals_take(). */
static ALWAYS_INLINE bool take_singly(struct intervals *model, struct thread_stack *thread,
                                      struct nrm2_run *run, enum interval_kind kind,
                                      ptrdiff_t words)
{
    const uint64_t *at = run->at, *first = at;
    for (const uint64_t *next; at - first < words && (next = hook_after(run, at, kind));
         at = next) {
        uint64_t key = hook_key(at, kind), time = at[1];
        if (!hook_ends(at, kind)) {
            uint64_t position = kind == KIND_FUNCTION && next == at + LONGEST_HOOK ? at[3] : 0;
            if (!begin(model, thread, run, key, position, time))
                break;
        } else if (likely(thread->top->key == key && !thread->top->metric_mask &&
                          thread->top->serial > thread->newest_crossing)) {
            if (kind == KIND_FUNCTION && unlikely(next == at + LONGEST_HOOK)) {
                thread->places_exits = true;
                if (frame_rise(thread->top->position, at[3]))
                    break;
            }
            pop(model, thread, time, ENDED_SEEN);
        } else {
            break;
        }
    }
    run->at = at;
    return at - first >= words;
}

static ALWAYS_INLINE void take(struct intervals *model, struct thread_stack *thread,
                               struct nrm2_run *run, enum interval_kind kind)
{
    /* A short run does not repay the change from one way to the other. */
    for (ptrdiff_t words = WORTH_SUMMARIES; take_singly(model, thread, run, kind, words);) {
        const uint64_t *from = run->at;
        summaries_take(model, thread, run, kind);
        words = run->at - from < WORTH_SUMMARIES && !hook_ends(run->at, kind) ? SUMMARIES_REST : 1;
    }
}

void intervals_take_run(struct intervals *model, struct nrm2_trace *trace, uint64_t to)
{
    struct nrm2_run run;
    if (model->has_gaps || model->by_hook || model->wakes != UINT64_MAX ||
        !nrm2_run_open(trace, &run))
        return;
    struct thread_stack *thread = model->recent[(uint32_t)run.ids % RECENT_THREADS];
    const uint64_t *first = run.at;
    if (!thread || nrm2_ids(thread->pid, thread->tid) != run.ids || thread->fresh ||
        thread->top->key == key_of(KIND_SYSCALL, 0) ||
        model->routes[nrm2_word_major(*first) % NRM2_MAJORS] != ROUTE_HOOKS)
        return;
    run.limit = run.limit < to ? run.limit : to;
    if (has_shape(*first, KIND_FUNCTION))
        take(model, thread, &run, KIND_FUNCTION);
    else if (has_shape(*first, KIND_SPAN))
        take(model, thread, &run, KIND_SPAN);
    if (run.at == first)
        return;
    thread->cpu = run.cpu;
    thread->alive = thread->changed;
    nrm2_run_close(trace, &run);
}
