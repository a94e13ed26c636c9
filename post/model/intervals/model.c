/* The model's life, and its threads. */
#include "post/model/intervals/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "post/model/between.h"

#define FIRST_FRAMES 8

void *model_need(struct intervals *model, void *memory)
{
    model->failed |= !memory;
    return memory;
}

static void thread_stack_free(void *value)
{
    struct thread_stack *thread = value;
    free(thread->frames);
    free(thread->crossings);
    free(thread);
}

static struct thread_stack *thread_stack_new(struct intervals *model, const struct nrm2_hook *hook)
{
    struct thread_stack *thread = model_need(model, calloc(1, sizeof *thread));
    if (!thread)
        return NULL;
    thread->frames = calloc(FIRST_FRAMES, sizeof *thread->frames);
    if (!thread->frames || !keymap_put(&model->thread_stacks, hook->tid, 0, thread)) {
        thread_stack_free(thread);
        return model_need(model, NULL);
    }
    const struct selection *selection = model->setup.selection;
    thread->top = thread->frames;
    thread->frames->recursion = UINT32_MAX; /* one less than the outermost call has */
    thread->last = thread->frames + FIRST_FRAMES - 1;
    thread->pid = hook->pid;
    thread->tid = hook->tid;
    thread->index = model->thread_count++;
    thread->selected =
        ranges_have(&selection->pids, hook->pid) && ranges_have(&selection->tids, hook->tid);
    thread->fresh = true;
    thread->cpu = hook->cpu;
    thread->alive = hook->time;
    return thread;
}

struct thread_stack *thread_stack_find(struct intervals *model, const struct nrm2_hook *hook)
{
    struct thread_stack *thread = keymap_get(&model->thread_stacks, hook->tid, 0);
    thread = thread ? thread : thread_stack_new(model, hook);
    if (thread && !thread->stirred.le_prev)
        LIST_INSERT_HEAD(&model->stirred, thread, stirred);
    return model->recent[hook->tid % RECENT_THREADS] = thread;
}

void thread_stack_remove(struct intervals *model, uint32_t tid, uint64_t time)
{
    struct thread_stack *thread = keymap_get(&model->thread_stacks, tid, 0);
    if (!thread)
        return;
    if (model->has_gaps)
        gaps_check(model, thread, thread->cpu, time);
    stack_cut(model, thread, thread->frames + 1, time, ENDED_EXIT);
    model->recent[tid % RECENT_THREADS] = NULL;
    THREAD_UNLIST(thread, stirred);
    for (unsigned lane = 0; lane < LANES; lane++)
        THREAD_UNLIST(thread, exposed[lane]);
    thread_stack_free(keymap_remove(&model->thread_stacks, tid, 0));
}

void model_wake(struct intervals *model)
{
    const struct interval_sink *sink = &model->wanted;
    model->sink = *sink;
    model->wakes = UINT64_MAX;
    size_t at = 0;
    for (struct thread_stack *thread;
         sink->begin && (thread = keymap_next(&model->thread_stacks, &at));) {
        for (struct interval *frame = thread->frames + 1; frame <= thread->top; frame++)
            sink->begin(sink->context, frame);
    }
    at = 0;
    for (struct interval *open; sink->async_begin && (open = keymap_next(&model->async, &at));)
        sink->async_begin(sink->context, open);
}

static void start_pass(struct intervals *model, const struct interval_sink *sink)
{
    keymap_free(&model->thread_stacks, thread_stack_free);
    keymap_free(&model->async, free);
    memset(model->recent, 0, sizeof model->recent);
    memset(model->losses, 0, (model->info->cpus + 1) * sizeof *model->losses);
    LIST_INIT(&model->stirred);
    labels_forget(model, 0);
    model->serial = model->thread_count = 0;
    model->follows_threads = false;
    model->sink = (struct interval_sink){0};
    model->wanted = *sink;
    model->wakes = sink->from_start ? 0 : model->setup.from;
}

static void label_pairs(struct intervals *model)
{
    for (size_t i = 0; i < model->setup.between_count; i++) {
        const struct between_end *ends = model->setup.between[i];
        char first[HOOK_NAME_SIZE], second[HOOK_NAME_SIZE], text[1024];
        snprintf(text, sizeof text, "%s..%s", between_word(&ends[0], first),
                 between_word(&ends[1], second));
        model->between_labels[i] = label_add(model, KIND_BETWEEN, text, NULL, 0);
    }
}

struct intervals *intervals_new(const struct interval_setup *setup,
                                const struct interval_sink *sink)
{
    struct intervals *model = calloc(1, sizeof *model);
    if (!model)
        return NULL;
    model->setup = *setup;
    model->info = nrm2_get_info(setup->trace);
    model->arch = nrm2_arch_of(model->info->architecture);
    model->by_hook = setup->selection->cpus.count || setup->selection->minors.count;
    model->has_gaps = model->info->totals->lost || model->info->totals->wrapped;
    model->losses = model_need(model, calloc(model->info->cpus + 1, sizeof *model->losses));
    label_pairs(model);
    if (model->failed) {
        intervals_free(model);
        return NULL;
    }
    routes_choose(model);
    start_pass(model, sink);
    return model;
}

void intervals_finish(struct intervals *model, uint64_t time)
{
    if (time >= model->wakes)
        model_wake(model);
    gaps_stop(model, time);
}

void intervals_rewind(struct intervals *model, const struct interval_sink *sink)
{
    model->second_pass = true;
    start_pass(model, sink);
}

const struct interval *intervals_stack(const struct intervals *model, uint32_t tid, size_t *depth)
{
    const struct thread_stack *thread = keymap_get(&model->thread_stacks, tid, 0);
    *depth = thread ? thread->top - thread->frames : 0;
    return thread ? thread->frames + 1 : NULL;
}

void intervals_free(struct intervals *model)
{
    if (!model)
        return;
    keymap_free(&model->thread_stacks, thread_stack_free);
    keymap_free(&model->async, free);
    keymap_free(&model->ancestry, free);
    labels_free(model);
    free(model->losses);
    free(model);
}
