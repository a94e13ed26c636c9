/*
 * The recent past of every thread and CPU, written while any subject is open. It is one ring, in
 * which each note points to its thread's previous one. What the ring has lost counts as unknown.
 */
#include <stdlib.h>

#include "names/growing.h"
#include "post/explain/evidence.h"

#define NOTES (1u << 20)
#define FIRST_NOTES 64
#define MOST_TEXTS 100000

bool journal_open(struct explainer *explainer)
{
    explainer->notes = calloc(FIRST_NOTES, sizeof *explainer->notes);
    explainer->cpu_newest =
        calloc(nrm2_get_info(explainer->setup.trace)->cpus + 1, sizeof *explainer->cpu_newest);
    return explainer->notes && explainer->cpu_newest;
}

void journal_add(struct explainer *explainer, uint64_t *newest, const struct note *note)
{
    /* The ring doubles until it has its full size. */
    uint64_t number = explainer->note_count + 1;
    if (number >= FIRST_NOTES && number < NOTES && !(number & (number - 1))) {
        struct note *notes = reallocarray(explainer->notes, 2 * number, sizeof *notes);
        explainer->failed |= !notes;
        if (!notes)
            return;
        explainer->notes = notes;
    }
    struct note *stored = &explainer->notes[++explainer->note_count % NOTES];
    *stored = *note;
    stored->previous = *newest;
    *newest = explainer->note_count;
}

/* NULL once the notes have run out, or have reached back to `start`. */
static const struct note *note_at(const struct explainer *explainer, uint64_t number,
                                  uint64_t start)
{
    const struct note *note = &explainer->notes[number % NOTES];
    return number && explainer->note_count - number < NOTES && note->end >= start ? note : NULL;
}

struct track *track_of(struct explainer *explainer, uint32_t tid)
{
    if (explainer->recent && explainer->recent->tid == tid)
        return explainer->recent;
    struct track *track = keymap_get(&explainer->tracks, tid, 0);
    if (!track) {
        if (!(track = table_add(&explainer->tracks, tid, 0, sizeof *track, &explainer->failed)))
            return NULL;
        track->tid = tid;
        track->cpu = STATES_NO_CPU;
    }
    return explainer->recent = track;
}

const char *track_text(struct explainer *explainer, const struct track *track, uint64_t serial)
{
    if (!serial || track->text_serial != serial || explainer->texts.map.count > MOST_TEXTS)
        return NULL;
    return texts_add(&explainer->texts, track->text, strlen(track->text), &explainer->failed) ?: "";
}

struct who who_is(struct explainer *explainer, uint32_t pid, uint32_t tid)
{
    struct nrm2_buffer name = threads_name(explainer->setup.threads, tid);
    return (struct who){
        pid, tid, texts_add(&explainer->texts, name.data, name.size, &explainer->failed) ?: "",
        !states_in_scope(explainer->states, pid)};
}

/* A blocked thread writes no hooks, so what it has open now is where it blocked. */
struct wait wait_of(const struct explainer *explainer, const struct state_slice *slice)
{
    struct wait wait = {.call = slice->call, .task_state = slice->task_state, .wake = slice->wake};
    /*
     * A soft interrupt that ends a wait for the disk is not the work of the thread that it
     * interrupted.
     */
    if (slice->wake == WAKE_SOFT && slice->task_state == NRM2_TASK_UNINTERRUPTIBLE) {
        wait.wake = WAKE_INTERRUPT;
    } else {
        wait.waker_pid = slice->waker_pid;
        wait.waker_tid = slice->waker_tid;
    }
    size_t depth;
    const struct interval *stack = intervals_stack(explainer->setup.intervals, slice->tid, &depth);
    while (depth-- && !wait.span) {
        const struct name *name = stack[depth].label->name;
        if (name->kind == KIND_PTHREAD && !wait.primitive) {
            wait.primitive = name;
            wait.object = stack[depth].object;
        } else if (name->kind != KIND_PTHREAD && name->kind != KIND_SYSCALL) {
            wait.span = name;
        }
    }
    return wait;
}

/* Looking back over one thread, from `start` to `end`. */
struct review {
    struct explainer *explainer;
    uint64_t start, end;
    struct activity *activity;
    struct sums
        spans; /* what: name; detail: the text of the longest. count: its time; extra: depth */
    struct sums functions;
};

static void review_span(struct review *review, const struct note *note, uint64_t time)
{
    const struct name *name = note->span.name;
    if (!time || name->kind == KIND_PTHREAD)
        return;
    struct sum *sum = sum_of(review->explainer, &review->spans, name->id, 0);
    if (!sum)
        return;
    sum->what = name;
    sum->amount += time;
    if (time > sum->count) {
        sum->count = time;
        sum->detail = note->span.text;
        sum->extra = note->depth;
    }
}

static void review_note(struct review *review, const struct note *note)
{
    struct activity *activity = review->activity;
    uint64_t time = overlap(note->start, note->end, review->start, review->end);
    if (note->kind == NOTE_SPAN) {
        review_span(review, note, time);
    } else if (note->kind == NOTE_SAMPLE && note->end <= review->end) {
        activity->samples++;
        activity->faulting += note->sample.faulting;
        sums_add_sample(review->explainer, &review->functions, note->sample);
    } else if (note->kind == NOTE_STATE) {
        activity->parts[note->state] += time;
        if (note->state == THREAD_BLOCKED && time > activity->wait_end - activity->wait_start) {
            activity->wait = note->wait;
            activity->wait_start = MAX(note->start, review->start);
            activity->wait_end = activity->wait_start + time;
        }
    }
}

static void review_what_is_open(struct review *review, const struct track *track)
{
    struct explainer *explainer = review->explainer;
    struct state_slice slice;
    if (states_peek(explainer->states, track->tid, review->end, &slice))
        review_note(review, &(struct note){.start = slice.start,
                                           .end = slice.end,
                                           .kind = NOTE_STATE,
                                           .state = slice.state,
                                           .wait = wait_of(explainer, &slice)});
    size_t depth;
    const struct interval *stack = intervals_stack(explainer->setup.intervals, track->tid, &depth);
    for (size_t i = 0; i < depth; i++) {
        if (!stack[i].recursion)
            review_note(review,
                        &(struct note){.start = stack[i].start,
                                       .end = review->end,
                                       .kind = NOTE_SPAN,
                                       .depth = i,
                                       .span = {stack[i].label->name,
                                                track_text(explainer, track, stack[i].serial)}});
    }
}

static void choose_path(const struct review *review)
{
    struct activity *activity = review->activity;
    for (uint64_t below = UINT64_MAX; activity->depth < MOST_PATH;) {
        const struct sum *deepest = NULL;
        FOR_EACH_VALUE (const struct sum, sum, &review->spans.map) {
            const struct name *name = sum->what;
            if (2 * sum->amount > activity->length && sum->extra < below &&
                (!deepest || sum->extra > deepest->extra) &&
                !(name->kind == KIND_SYSCALL && activity_is_wait(activity)))
                deepest = sum;
        }
        if (!deepest)
            return;
        below = deepest->extra;
        activity->path[activity->depth++] = deepest->what;
        if (!activity->text && 2 * deepest->count > activity->length)
            activity->text = deepest->detail;
    }
}

static void look_back(struct explainer *explainer, uint32_t pid, uint32_t tid, uint64_t start,
                      uint64_t end, struct activity *activity)
{
    *activity = (struct activity){.who = who_is(explainer, pid, tid), .length = end - start};
    struct review review = {.explainer = explainer, start, end, activity};
    const struct track *track = track_of(explainer, tid);
    if (!track)
        return;
    review_what_is_open(&review, track);
    for (const struct note *note = note_at(explainer, track->newest, start); note;
         note = note_at(explainer, note->previous, start))
        review_note(&review, note);
    uint64_t known = 0;
    for (enum thread_state state = 0; state < THREAD_UNKNOWN; state++)
        known += activity->parts[state];
    activity->parts[THREAD_UNKNOWN] = excess(activity->length, known);
    choose_path(&review);
    activity->function = sums_top_function(&review.functions, false, &activity->function_samples);
    sums_free(&review.spans);
    sums_free(&review.functions);
}

size_t journal_chain(struct explainer *explainer, const struct wait *wait, uint64_t start,
                     uint64_t end, struct activity chain[MOST_LINKS])
{
    size_t links = 0;
    while (links < MOST_LINKS && wait->waker_tid) {
        struct activity *link = &chain[links++];
        look_back(explainer, wait->waker_pid, wait->waker_tid, start, end, link);
        if (!activity_is_wait(link))
            break;
        wait = &link->wait;
        start = link->wait_start;
        end = link->wait_end;
    }
    return links;
}

/* Returns the rival, or NULL. */
static const struct sum *add_rival(struct explainer *explainer, struct evidence *evidence,
                                   const struct cpu_slice *slice, uint64_t start, uint64_t time)
{
    if (!time || slice->use == CPU_UNKNOWN)
        return NULL;
    /*
     * Of the threads outside the scope, the trace shows the first and the last; the first may be
     * long gone.
     */
    uint32_t tid = slice->start >= start && slice->tid ? slice->tid : slice->last_tid;
    struct sum *sum = sum_of(explainer, &evidence->rivals, tid, tid && slice->use == CPU_OUTSIDE);
    if (!sum)
        return NULL;
    if (!sum->what)
        sum->what = who_is(explainer, slice->pid, tid).name;
    sum->amount += time;
    sum->extra = slice->pid;
    return sum;
}

void journal_rivals(struct explainer *explainer, struct evidence *evidence, uint32_t cpu,
                    uint64_t start, uint64_t end)
{
    struct cpu_slice open;
    const struct sum *chief = NULL;
    uint64_t longest = 0;
    if (states_peek_cpu(explainer->states, cpu, end, &open)) {
        longest = overlap(open.start, open.end, start, end);
        chief = add_rival(explainer, evidence, &open, start, longest);
    }
    for (const struct note *note = note_at(explainer, explainer->cpu_newest[cpu], start); note;
         note = note_at(explainer, note->previous, start)) {
        uint64_t time = overlap(note->start, note->end, start, end);
        const struct sum *rival = add_rival(explainer, evidence, &note->cpu, start, time);
        if (time > longest) {
            longest = time;
            chief = rival;
        }
    }
    if (end - start <= evidence->longest_queue)
        return;
    evidence->longest_queue = end - start;
    evidence->queue_cpu = cpu;
    if (chief && chief->a && !chief->b)
        look_back(explainer, chief->extra, chief->a, start, end, &evidence->rival);
}
