/* Intervals that stand on no stack. Async ones pair by process, name and ID, on any threads. */
#include <stdlib.h>

#include "post/model/intervals/model.h"

void async_free(void *open)
{
    free(((struct interval *)open)->label);
    free(open);
}

static void end(struct intervals *model, struct interval *open, uint64_t time, enum ending why)
{
    open->end = MAX(time, open->start);
    open->ending = why;
    open->self = open->end - open->start;
    open->added = interval_is_whole(open) ? open->self : 0;
    if (model->sink.async_end)
        model->sink.async_end(model->sink.context, open);
}

void async_cut(struct intervals *model, uint64_t time, enum ending why)
{
    FOR_EACH_VALUE (struct interval, open, &model->async)
        end(model, open, time, why);
    keymap_free(&model->async, async_free);
}

void async_end(struct intervals *model, uint64_t owner, uint64_t id, uint64_t time, enum ending why)
{
    struct interval *open = keymap_remove(&model->async, owner, id);
    if (!open)
        return;
    /* A process's end is an MTE hook. A turn's may have been lost, with the next turn's begin. */
    bool is_doubtful =
        open->origin->name->kind == KIND_TURN && gaps_since(model, 1u << open->lane, open->start);
    end(model, open, time, is_doubtful ? ENDED_LOSS : why);
    async_free(open);
}

static struct interval *begin(struct intervals *model, const struct nrm2_hook *hook,
                              const struct origin *origin, const char *label, bool unseen)
{
    const struct thread_stack *thread = thread_stack_of(model, hook);
    struct interval *open = thread ? malloc(sizeof *open) : NULL;
    model->failed |= !open;
    if (!open)
        return NULL;
    bool is_async = origin->name->kind == KIND_ASYNC;
    *open = (struct interval){
        .origin = origin,
        .start = hook->time,
        .end = hook->time,
        .object = is_async ? hook->values[0] : 0,
        .serial = unseen ? 0 : ++model->serial,
        .task = thread->task,
        .in_task = is_async && thread->is_task,
        .name_id = origin->name->id,
        .pid = hook->pid,
        .tid = hook->tid,
        .end_tid = hook->tid,
        .thread = thread->index,
        .selected = is_selected(model, thread, origin, hook),
        .start_unseen = unseen,
        .lane = hook->lane,
    };
    if (label)
        label_set(model, open, label, strlen(label));
    if (model->sink.async_begin)
        model->sink.async_begin(model->sink.context, open);
    return open;
}

void async_begin(struct intervals *model, uint64_t owner, uint64_t id, const struct nrm2_hook *hook,
                 const struct origin *origin, const char *label)
{
    async_end(model, owner, id, hook->time, ENDED_OUTER);
    if (model->async.count == MOST_ASYNC)
        async_cut(model, hook->time, ENDED_LIMIT);
    struct interval *open = begin(model, hook, origin, label, false);
    if (open && !keymap_put(&model->async, owner, id, open)) {
        model->failed = true;
        async_free(open);
    }
}

void async_take(struct intervals *model, const struct thread_stack *thread,
                const struct nrm2_hook *hook, const struct origin *origin)
{
    uint64_t owner = (uint64_t)hook->pid << 32 | origin->name->id, id = hook->values[0];
    struct interval *open = keymap_get(&model->async, owner, id);
    /* IDs are used again, so this interval's end and another's begin may both have been lost. */
    if (open && gaps_since(model, 1u << open->lane | 1u << hook->lane, open->start)) {
        async_end(model, owner, id, hook->time, ENDED_LOSS);
        open = NULL;
    }
    if (nrm2_mark_kind(hook->minor) == NRM2_MARK_ASYNC_LABEL) {
        if (open && hook->buffer_count)
            label_set(model, open, hook->buffers[0].data, hook->buffers[0].size);
    } else if (!(hook->minor & NRM2_MINOR_EXIT)) {
        async_begin(model, owner, id, hook, origin, NULL);
    } else if (open) {
        open->end_tid = hook->tid;
        open->in_task &= thread->is_task && thread->task == open->task;
        async_end(model, owner, id, hook->time, ENDED_SEEN);
    } else if ((open = begin(model, hook, origin, NULL, true))) {
        end(model, open, hook->time, ENDED_SEEN);
        async_free(open);
    }
}
