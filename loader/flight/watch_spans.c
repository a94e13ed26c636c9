#include "loader/flight/watch_spans.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_DEPTH 8
#define MOST_DEPTH 4096
#define MOST_ASYNC 200000

struct async_span {
    struct open_span span;
    uint64_t ids;
};

static enum family family_of(uint64_t key)
{
    return key >> FAMILY_SHIFT;
}

static void free_thread(void *value)
{
    struct watched_thread *thread = value;
    if (thread)
        free(thread->spans);
    free(thread);
}

void spans_switch(struct watch_spans *spans, uint64_t ids, const uint64_t *hook)
{
    uint64_t *task = keymap_remove(&spans->running, (uint32_t)ids, 0);
    bool enters = !(nrm2_word_minor(*hook) & NRM2_MINOR_EXIT);
    if (enters && (task = task ?: malloc(sizeof *task)) &&
        keymap_put(&spans->running, (uint32_t)ids, 0, task))
        *task = hook[2];
    else
        free(task);
}

struct watched_thread *spans_thread(struct watch_spans *spans, uint64_t ids, uint64_t key)
{
    const uint64_t *task =
        family_of(key) == FAMILY_CALL ? NULL : keymap_get(&spans->running, (uint32_t)ids, 0);
    uint64_t owner = task ? ids | UINT32_MAX : (uint32_t)ids;
    struct watched_thread *thread = keymap_get(&spans->threads, owner, task ? *task : 0);
    if (!thread) {
        if (!(thread = calloc(1, sizeof *thread)) ||
            !(thread->spans = calloc(FIRST_DEPTH, sizeof *thread->spans)) ||
            !keymap_put(&spans->threads, owner, task ? *task : 0, thread)) {
            free_thread(thread);
            spans->untracked++;
            return NULL;
        }
        thread->last = thread->spans + FIRST_DEPTH - 1;
    }
    if (!thread->top || thread->ids >> 32 != ids >> 32)
        thread->top = thread->spans;
    thread->ids = ids;
    return thread;
}

void spans_make_room(struct watch_spans *spans, struct watched_thread *thread)
{
    size_t count = thread->last - thread->spans + 1;
    struct open_span *more =
        count < MOST_DEPTH ? reallocarray(thread->spans, 2 * count, sizeof *more) : NULL;
    if (more) {
        *thread =
            (struct watched_thread){thread->ids, more, more + count - 1, more + 2 * count - 1};
        return;
    }
    /*
     * Drop the spans whose ends may have been missed. If there are none, drop all spans, or ends
     * would pair with the wrong begins.
     */
    struct open_span *kept = thread->spans;
    for (const struct open_span *span = kept + 1; span <= thread->top; span++) {
        if (span->start >= spans->blind_until)
            *++kept = *span;
    }
    thread->top = kept < thread->last ? kept : thread->spans;
    spans->untracked += kept - thread->top;
}

static const struct watched *name_of(struct watch_spans *spans, const struct open_span *span,
                                     uint32_t pid, uint64_t time)
{
    switch (family_of(span->key)) {
    case FAMILY_FUNCTION:
        return watch_names_function(spans->names, pid, span_key(0, span->key), time);
    case FAMILY_CALL:
        return watch_names_call(spans->names, span->code);
    case FAMILY_PROBE:
        return watch_names_probe(spans->names, span->code);
    default:
        return watch_names_site(spans->names, pid, span->code, span->start);
    }
}

static void judge(struct watch_spans *spans, struct open_span *span, uint64_t ids, uint64_t time,
                  bool open)
{
    if (time <= span->start || time - span->start <= spans->shortest || !~span->settled)
        return;
    const struct watched *watched = name_of(spans, span, ids >> 32, time);
    span->settled |= ~watched->triggers;
    for (uint32_t left = ~span->settled; left; left &= left - 1) {
        uint32_t index = __builtin_ctz(left);
        if (time - span->start <= spans->names->triggers->items[index].limit)
            continue;
        span->settled |= 1u << index;
        span->fired |= open;
        spans->sink.fired(spans->sink.context,
                          &(struct firing){index, ids, time, span->start, 0, open, watched->name,
                                           strlen(watched->name)});
    }
}

static void report_end(struct watch_spans *spans, const struct open_span *span, uint64_t ids,
                       uint64_t time)
{
    if (span->fired)
        spans->sink.ended(spans->sink.context,
                          &(struct firing){.ids = ids, .time = time, .start = span->start});
}

/*
 * Missed hooks may hold this span's end and another's begin. That is unlikely enough if both hooks
 * are in one lane that has missed nothing: a needless snapshot is better than none.
 */
static void finish(struct watch_spans *spans, struct open_span *span, const struct tail *tail,
                   uint64_t ids, uint64_t time)
{
    report_end(spans, span, ids, time);
    if (span->start >= (tail == span->tail ? tail->blind_until : spans->blind_until))
        judge(spans, span, ids, time, false);
}

/* Inner spans of the same family were left by longjmp or an exception. Probes may cross. */
static void remove_with_inner(struct watched_thread *thread, struct open_span *found)
{
    enum family family = family_of(found->key);
    struct open_span *kept = found - 1;
    for (const struct open_span *inner = found + 1; inner <= thread->top; inner++) {
        if (family_of(inner->key) != family || family == FAMILY_PROBE)
            *++kept = *inner;
    }
    thread->top = kept;
}

void spans_end_slowly(struct watch_spans *spans, struct watched_thread *thread,
                      const struct tail *tail, uint64_t key, uint64_t time)
{
    struct open_span *found = thread->top;
    while (found > thread->spans && found->key != key)
        found--;
    if (found == thread->spans)
        return;
    finish(spans, found, tail, thread->ids, time);
    remove_with_inner(thread, found);
}

/* With a time, the span that began then. Otherwise the oldest with the key. */
static struct open_span *find_begin(const struct watched_thread *thread, struct open_span span)
{
    bool has_time = span.start > NRM2_SPAN_ELSEWHERE && !(span.start & NRM2_SPAN_NUMBER);
    struct open_span *found = NULL;
    for (struct open_span *open = thread->top; open > thread->spans && !(found && has_time);
         open--) {
        if (open->key == span.key && (!has_time || open->start == span.start))
            found = open;
    }
    return found;
}

/*
 * The later spans of its thread may have been left by longjmp, and must not pass for hangs. So they
 * are dropped and counted, until the end of one that was dropped, or an end on another thread,
 * shows that the process has fibers.
 */
void spans_end_out_of_turn(struct watch_spans *spans, struct watched_thread *thread,
                           const struct tail *tail, struct open_span span, uint64_t time)
{
    const struct watched_thread *own = thread;
    uint64_t ids = thread->ids, identity = span.start;
    struct open_span *found =
        identity == NRM2_SPAN_ELSEWHERE && !spans->running.count ? NULL : find_begin(thread, span);
    for (size_t at = 0; !found && (thread = keymap_next(&spans->threads, &at));)
        found = thread->ids >> 32 == ids >> 32 ? find_begin(thread, span) : NULL;
    if (thread != own)
        keymap_put(&spans->interleaving, ids >> 32, 0, spans);
    span = found ? *found : span;
    report_end(spans, &span, ids, time);
    if (identity <= NRM2_SPAN_ELSEWHERE)
        spans->untracked += !!found;
    else if (found || (!(identity & NRM2_SPAN_NUMBER) && span.start >= tail->blind_until))
        judge(spans, &span, ids, time, false);
    if (found && keymap_get(&spans->interleaving, ids >> 32, 0)) {
        memmove(found, found + 1, (thread->top-- - found) * sizeof *found);
    } else if (found) {
        const struct open_span *top = thread->top;
        remove_with_inner(thread, found);
        spans->untracked += top - 1 - thread->top;
    }
}

void spans_async(struct watch_spans *spans, const struct tail *tail, const uint64_t *hook)
{
    uint32_t minor = nrm2_word_minor(*hook), pid = tail->ids >> 32;
    const struct watched *watched = watch_names_site(spans->names, pid, nrm2_site(minor), hook[1]);
    if (!watched->triggers)
        return;
    uint64_t owner = watched->hash + pid;
    struct async_span *open = keymap_remove(&spans->async, owner, hook[2]);
    if (minor & NRM2_MINOR_EXIT) {
        if (open)
            finish(spans, &open->span, tail, tail->ids, hook[1]);
        free(open);
        return;
    }
    if (!open && spans->async.count < MOST_ASYNC)
        open = malloc(sizeof *open);
    if (open)
        *open = (struct async_span){
            {span_key(FAMILY_ASYNC, 0), hook[1], tail, nrm2_site(minor), 0, false}, tail->ids};
    if (!open || !keymap_put(&spans->async, owner, hook[2], open)) {
        free(open);
        spans->untracked++;
    }
}

/* A span whose end may have been missed is not taken for a hang. */
static void judge_open(struct watch_spans *spans, struct open_span *span, uint64_t ids,
                       uint64_t time)
{
    if (span->start >= spans->blind_until)
        judge(spans, span, ids, time, true);
}

void spans_leave(struct watch_spans *spans, uint32_t tid, uint64_t time)
{
    struct watched_thread *thread = keymap_remove(&spans->threads, tid, 0);
    free(keymap_remove(&spans->running, tid, 0));
    keymap_remove(&spans->interleaving, tid, 0);
    for (struct open_span *span = thread ? thread->top : NULL; span && span > thread->spans;
         span--) {
        judge_open(spans, span, thread->ids, time);
        report_end(spans, span, thread->ids, time);
    }
    free_thread(thread);
}

/* Each returns whether anything is left to follow. */
static bool sweep_thread(struct watch_spans *spans, void *value, uint64_t time)
{
    struct watched_thread *thread = value;
    uint64_t since = watch_names_since(spans->names, thread->ids >> 32);
    /* A task has no end of its own, so it goes with its process. */
    bool is_task = keymap_get(&spans->threads, (uint32_t)thread->ids, 0) != thread;
    struct open_span *kept = thread->spans;
    for (struct open_span *span = kept + 1; span <= thread->top; span++) {
        if (span->start < since || (is_task && !since))
            continue;
        judge_open(spans, span, thread->ids, time);
        *++kept = *span;
    }
    thread->top = kept;
    return kept > thread->spans;
}

static bool sweep_async(struct watch_spans *spans, void *value, uint64_t time)
{
    struct async_span *open = value;
    uint64_t since = watch_names_since(spans->names, open->ids >> 32);
    if (!since || open->span.start < since)
        return false;
    judge_open(spans, &open->span, open->ids, time);
    /* In a crowded table, spans that may never end make way for new spans. */
    return spans->async.count < MOST_ASYNC / 2 ||
           (~open->span.settled && open->span.start >= spans->blind_until);
}

static void sweep(struct watch_spans *spans, struct keymap *map, uint64_t time,
                  bool (*stays)(struct watch_spans *, void *, uint64_t), void (*release)(void *))
{
    /* A removal may move a later entry into the slot, which is therefore looked at again. */
    for (size_t i = 0; i < map->capacity; i++) {
        const struct keymap_slot *slot = &map->slots[i];
        while (slot->value && !stays(spans, slot->value, time))
            release(keymap_remove(map, slot->a, slot->b));
    }
    if (!map->count)
        keymap_free(map, NULL);
}

void spans_sweep(struct watch_spans *spans, uint64_t time)
{
    sweep(spans, &spans->threads, time, sweep_thread, free_thread);
    sweep(spans, &spans->async, time, sweep_async, free);
}

void spans_clear(struct watch_spans *spans)
{
    keymap_free(&spans->threads, free_thread);
    keymap_free(&spans->async, free);
    keymap_free(&spans->running, free);
    keymap_free(&spans->interleaving, NULL);
}
