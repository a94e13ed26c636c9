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

static void strand_free(void *value)
{
    struct strand *strand = value;
    free(strand->frames);
    free(strand->strays);
    free(strand);
}

static struct strand *strand_new(struct intervals *model, const struct nrm2_hook *hook)
{
    struct strand *strand = model_need(model, calloc(1, sizeof *strand));
    if (!strand)
        return NULL;
    strand->frames = calloc(FIRST_FRAMES, sizeof *strand->frames);
    if (!strand->frames || !keymap_put(&model->strands, hook->tid, 0, strand)) {
        strand_free(strand);
        return model_need(model, NULL);
    }
    const struct selection *selection = model->setup.selection;
    strand->top = strand->frames;
    strand->frames->recursion = UINT32_MAX; /* one less than the outermost call has */
    strand->last = strand->frames + FIRST_FRAMES - 1;
    strand->pid = hook->pid;
    strand->tid = hook->tid;
    strand->index = model->strand_count++;
    strand->selected =
        ranges_have(&selection->pids, hook->pid) && ranges_have(&selection->tids, hook->tid);
    strand->fresh = true;
    strand->cpu = hook->cpu;
    strand->alive = hook->time;
    return strand;
}

struct strand *strand_find(struct intervals *model, const struct nrm2_hook *hook)
{
    struct strand *strand = keymap_get(&model->strands, hook->tid, 0);
    strand = strand ? strand : strand_new(model, hook);
    if (strand && !strand->stirred.le_prev)
        LIST_INSERT_HEAD(&model->stirred, strand, stirred);
    return model->recent[hook->tid % RECENT_THREADS] = strand;
}

void strand_remove(struct intervals *model, uint32_t tid, uint64_t time)
{
    struct strand *strand = keymap_get(&model->strands, tid, 0);
    if (!strand)
        return;
    if (model->has_gaps)
        gaps_check(model, strand, strand->cpu, time);
    stack_cut(model, strand, strand->frames + 1, time, ENDED_EXIT);
    model->recent[tid % RECENT_THREADS] = NULL;
    STRAND_UNLIST(strand, stirred);
    for (unsigned lane = 0; lane < LANES; lane++)
        STRAND_UNLIST(strand, exposed[lane]);
    strand_free(keymap_remove(&model->strands, tid, 0));
}

void model_wake(struct intervals *model)
{
    const struct interval_sink *sink = &model->wanted;
    model->sink = *sink;
    model->wakes = UINT64_MAX;
    size_t at = 0;
    for (struct strand *strand; sink->begin && (strand = keymap_next(&model->strands, &at));) {
        for (struct interval *frame = strand->frames + 1; frame <= strand->top; frame++)
            sink->begin(sink->context, frame);
    }
    at = 0;
    for (struct interval *open; sink->async_begin && (open = keymap_next(&model->async, &at));)
        sink->async_begin(sink->context, open);
}

static void start_pass(struct intervals *model, const struct interval_sink *sink)
{
    keymap_free(&model->strands, strand_free);
    keymap_free(&model->async, free);
    memset(model->recent, 0, sizeof model->recent);
    memset(model->losses, 0, (model->info->cpus + 1) * sizeof *model->losses);
    LIST_INIT(&model->stirred);
    labels_forget(model, 0);
    model->serial = model->strand_count = 0;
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
    const struct strand *strand = keymap_get(&model->strands, tid, 0);
    *depth = strand ? strand->top - strand->frames : 0;
    return strand ? strand->frames + 1 : NULL;
}

void intervals_free(struct intervals *model)
{
    if (!model)
        return;
    keymap_free(&model->strands, strand_free);
    keymap_free(&model->async, free);
    keymap_free(&model->ancestry, free);
    labels_free(model);
    free(model->losses);
    free(model);
}
