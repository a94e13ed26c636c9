/* Pairing begins with ends on one thread, and recovering where they do not pair. */
#include <stdlib.h>
#include <string.h>

#include "post/model/intervals/frame.h"

#define MOST_ANCESTORS 4096      /* of one thread at one time */
#define ALL_ANCESTORS (1u << 18) /* of the trace; the rest stay leaves */

/* The calls that a thread was in when its hooks began, innermost first. */
struct ancestry {
    size_t count;
    struct ancestor {
        const struct label *label;
        uint64_t end, self;
        bool selected;
    } items[];
};

bool stack_grow(struct intervals *model, struct strand *strand)
{
    size_t count = strand->last - strand->frames + 1;
    struct interval *frames =
        model_need(model, reallocarray(strand->frames, 2 * count, sizeof *frames));
    if (!frames)
        return false;
    strand->frames = frames;
    strand->top = frames + count - 1;
    strand->last = frames + 2 * count - 1;
    return true;
}

/* The nearest interval of the same name that began earlier, on the stack or off it. */
struct interval *stack_enclosing(struct strand *strand, const struct interval *inner)
{
    struct interval *found = strand->top;
    while (found > strand->frames &&
           (found->label->name != inner->label->name || found->serial >= inner->serial))
        found--;
    for (struct interval *stray = strand->strays; stray < strand->strays + strand->stray_count;
         stray++) {
        if (stray->label->name == inner->label->name && stray->serial < inner->serial &&
            stray->serial > found->serial)
            found = stray;
    }
    return found;
}

static void pop_unseen(struct intervals *model, struct strand *strand, uint64_t time,
                       enum ending why)
{
    strand->top->metric_mask = 0;
    pop(model, strand, time, why);
}

static void keep_strays(struct strand *strand, uint32_t count)
{
    strand->stray_count = count;
    strand->newest_stray = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (strand->strays[i].serial > strand->newest_stray)
            strand->newest_stray = strand->strays[i].serial;
    }
}

void stack_cut(struct intervals *model, struct strand *strand, const struct interval *lowest,
               uint64_t time, enum ending why)
{
    while (strand->top >= lowest)
        pop_unseen(model, strand, time, why);
    keep_strays(strand, 0);
    strand->execs = false;
    if (strand->top == strand->frames)
        strand->ancestors = 0;
    strand->fresh |= strand->top == strand->frames + strand->ancestors;
}

static struct interval *push_unseen(struct intervals *model, struct strand *strand,
                                    const struct ancestor *call, uint64_t start)
{
    struct interval *frame = push(model, strand, call->label, call->label->name->id, start);
    if (!frame)
        return NULL;
    frame->key = frame->serial = frame->place = 0;
    frame->lane = UINT8_MAX;
    frame->loose = false;
    frame->start_unseen = true;
    frame->selected = call->selected;
    frame->end = call->end;
    frame->self = call->self;
    announce(model, frame);
    return frame;
}

static __attribute__((noinline)) void start_afresh(struct intervals *model, struct strand *strand,
                                                   uint64_t time)
{
    strand->fresh = false;
    strand->since = strand->changed = time;
    strand->frames->children = 0;
    const struct ancestry *known =
        model->second_pass ? keymap_get(&model->ancestry, strand->tid, time) : NULL;
    for (size_t i = known ? known->count : 0; i--;)
        strand->ancestors += !!push_unseen(model, strand, &known->items[i], time);
}

/* Notes for the second pass that this call enclosed all that the thread has done. */
static void note_ancestor(struct intervals *model, struct strand *strand, struct ancestor call)
{
    struct ancestry *known = keymap_get(&model->ancestry, strand->tid, strand->since);
    size_t count = known ? known->count : 0;
    if (count == MOST_ANCESTORS || model->ancestor_count == ALL_ANCESTORS)
        return;
    struct ancestry *longer =
        model_need(model, malloc(sizeof *longer + (count + 1) * sizeof *longer->items));
    if (!longer || !keymap_put(&model->ancestry, strand->tid, strand->since, longer)) {
        model->failed = true;
        free(longer);
        return;
    }
    if (known)
        memcpy(longer->items, known->items, count * sizeof *known->items);
    free(known);
    call.self = call.end - strand->since - strand->frames->children;
    longer->items[count] = call;
    longer->count = count + 1;
    model->ancestor_count++;
}

static __attribute__((noinline)) void read_metrics(struct interval *frame,
                                                   const struct nrm2_hook *hook, bool ends)
{
    const uint64_t *counter = hook->metrics;
    uint32_t mask = hook->metric_mask & ((1u << INTERVAL_METRICS) - 1);
    for (uint32_t left = mask; left; left &= left - 1, counter++) {
        unsigned bit = __builtin_ctz(left);
        if (ends && (!(frame->metric_mask >> bit & 1) || *counter < frame->metrics[bit]))
            mask &= ~(1u << bit);
        else
            frame->metrics[bit] = ends ? *counter - frame->metrics[bit] : *counter;
    }
    frame->metric_mask = mask;
}

static __attribute__((noinline)) void prepare(struct intervals *model, struct strand *strand,
                                              const struct label *label, uint64_t time)
{
    /* A thread that runs its own code, or makes another call, has left the kernel. */
    if (strand->top->key == key_of(KIND_SYSCALL, 0) && label->name->kind != KIND_BETWEEN)
        pop_unseen(model, strand, time, ENDED_OUTER);
    if (strand->execs)
        stack_cut(model, strand, strand->frames + 1, time, ENDED_EXEC);
    if (strand->top - strand->frames - strand->ancestors >= MOST_DEPTH)
        stack_cut(model, strand, strand->frames + 1, time, ENDED_LIMIT);
    if (strand->fresh)
        start_afresh(model, strand, time);
}

static void drop_stray(struct strand *strand, struct interval *stray)
{
    memmove(stray, stray + 1, (strand->strays + strand->stray_count - stray - 1) * sizeof *stray);
    keep_strays(strand, strand->stray_count - 1);
}

/* Ends the frame on top, and keeps it in case its true end is still to come. */
static void set_aside(struct intervals *model, struct strand *strand, uint64_t time)
{
    if (!strand->strays)
        strand->strays = model_need(model, calloc(MOST_STRAYS, sizeof *strand->strays));
    struct interval *frame = strand->top;
    uint32_t metric_mask = frame->metric_mask;
    pop_unseen(model, strand, time, ENDED_OUTER);
    if (!strand->strays)
        return;
    if (strand->stray_count == MOST_STRAYS)
        drop_stray(strand, strand->strays);
    frame->metric_mask = metric_mask;
    frame->children = frame->covered; /* which pop() has handed on already */
    strand->strays[strand->stray_count] = *frame;
    keep_strays(strand, strand->stray_count + 1);
}

/* They are set aside, because a switch between stacks can look the same. */
static __attribute__((noinline)) void leave_frames(struct intervals *model, struct strand *strand,
                                                   uint64_t place, uint64_t key, uint64_t time)
{
    const struct interval *lowest = frames_left(strand, place, key);
    while (lowest && strand->top >= lowest)
        set_aside(model, strand, time);
}

void stack_begin(struct intervals *model, struct strand *strand, const struct nrm2_hook *hook,
                 const struct label *label, uint64_t key, bool loose)
{
    uint64_t place =
        label->name->kind == KIND_FUNCTION && hook->value_count > 1 ? hook->values[1] : 0;
    if (unlikely(strand->fresh || strand->top->key == key_of(KIND_SYSCALL, 0) ||
                 strand->top->depth >= MOST_DEPTH - 1))
        prepare(model, strand, label, hook->time);
    if (place && !(strand->top->place && frame_rise(strand->top->place, place) < 0))
        leave_frames(model, strand, place, key, hook->time);
    struct interval *frame = push(model, strand, label, label->name->id, hook->time);
    if (unlikely(!frame))
        return;
    frame->key = key;
    frame->place = place;
    frame->serial = ++model->serial;
    frame->lane = hook->lane;
    frame->loose = loose;
    frame->selected = is_selected(model, strand, label, hook);
    if (hook->major == NRM2_MAJOR_PTHREAD && hook->value_count)
        frame->object = hook->values[0];
    if (unlikely(hook->metric_mask))
        read_metrics(frame, hook, false);
    announce(model, frame);
}

static inline void read_end(struct interval *frame, const struct nrm2_hook *hook)
{
    if ((hook->major == NRM2_MAJOR_PTHREAD || hook->major == NRM2_MAJOR_SYSCALL) &&
        hook->value_count) {
        frame->has_result = true;
        frame->result = (int64_t)hook->values[0];
    }
    if (unlikely(frame->metric_mask))
        read_metrics(frame, hook, true);
}

bool stack_end(struct intervals *model, struct strand *strand, const struct nrm2_hook *hook,
               uint64_t key)
{
    if (unlikely(strand->top->key != key || strand->top->serial < strand->newest_stray ||
                 strand->execs))
        return false;
    read_end(strand->top, hook);
    pop(model, strand, hook->time, ENDED_SEEN);
    return true;
}

static void end_stray(struct intervals *model, struct strand *strand, struct interval *stray,
                      const struct nrm2_hook *hook)
{
    uint64_t duration = hook->time - stray->start;
    read_end(stray, hook);
    /* One that ended before --from was never announced. */
    bool announced = stray->end >= model->setup.from;
    stray->end = hook->time;
    stray->ending = ENDED_SEEN;
    stray->added = duration > stray->covered ? duration - stray->covered : 0;
    stack_enclosing(strand, stray)->covered += stray->added + stray->covered - stray->children;
    if (model->sink.crossed && announced)
        model->sink.crossed(model->sink.context, stray);
    drop_stray(strand, stray);
}

static void end_frame(struct intervals *model, struct strand *strand, const struct interval *frame,
                      const struct nrm2_hook *hook)
{
    while (strand->top > frame) {
        if (frame->loose || strand->top->loose)
            set_aside(model, strand, hook->time);
        else
            pop_unseen(model, strand, hook->time, ENDED_OUTER);
    }
    /* The calls that this one made are over, also those that were set aside. */
    for (uint32_t i = strand->stray_count; !frame->loose && i--;) {
        if (!strand->strays[i].loose && strand->strays[i].serial > frame->serial)
            drop_stray(strand, &strand->strays[i]);
    }
    read_end(strand->top, hook);
    pop(model, strand, hook->time, ENDED_SEEN);
}

static void end_orphan(struct intervals *model, struct strand *strand, const struct nrm2_hook *hook,
                       const struct label *label, bool loose)
{
    struct ancestor call = {label, hook->time, hook->time - strand->changed,
                            is_selected(model, strand, label, hook)};
    /* Nothing can be inside a system call. */
    bool encloses = !loose && label->name->kind != KIND_SYSCALL &&
                    strand->top == strand->frames + strand->ancestors;
    bool noted = encloses && !model->second_pass;
    if (noted)
        note_ancestor(model, strand, call);
    if (encloses && strand->ancestors)
        strand->ancestors--;
    else if (!push_unseen(model, strand, &call, strand->changed))
        return;
    read_end(strand->top, hook);
    pop(model, strand, hook->time, ENDED_SEEN);
    if (noted)
        strand->frames->children = hook->time - strand->since;
}

void stack_recover(struct intervals *model, struct strand *strand, const struct nrm2_hook *hook,
                   const struct label *label, uint64_t key, bool loose)
{
    if (strand->fresh)
        start_afresh(model, strand, hook->time);
    struct interval *found = strand->top;
    /* The end of a loose span has no name. */
    if (!*latest(strand, label->name->id) && !(loose && label->name->kind == KIND_SPAN) &&
        found->key != key)
        found = strand->frames;
    while (found > strand->frames && found->key != key)
        found--;
    struct interval *stray = NULL;
    for (uint32_t i = 0; i < strand->stray_count; i++) {
        if (strand->strays[i].key == key &&
            strand->strays[i].serial > (stray ? stray : found)->serial)
            stray = &strand->strays[i];
    }
    if (stray) {
        end_stray(model, strand, stray, hook);
    } else if (found > strand->frames) {
        end_frame(model, strand, found, hook);
    } else {
        if (strand->top->key == key_of(KIND_SYSCALL, 0))
            pop_unseen(model, strand, hook->time, ENDED_OUTER);
        end_orphan(model, strand, hook, label, loose);
    }
    if (strand->execs)
        stack_cut(model, strand, strand->frames + 1, hook->time, ENDED_EXEC);
}
