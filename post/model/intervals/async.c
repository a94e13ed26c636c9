/* Intervals that pair by process, name and ID, on whichever threads. */
#include <stdlib.h>

#include "post/model/intervals/model.h"

static void end(struct intervals *model, struct interval *open, uint64_t time, enum ending why)
{
    open->end = time;
    open->ending = why;
    open->self = time - open->start;
    open->added = interval_is_whole(open) ? open->self : 0;
    if (model->sink.async_end)
        model->sink.async_end(model->sink.context, open);
}

void async_cut(struct intervals *model, uint64_t time, enum ending why)
{
    FOR_EACH_VALUE (struct interval, open, &model->async)
        end(model, open, time > open->start ? time : open->start, why);
    keymap_free(&model->async, free);
}

static struct interval *begin(struct intervals *model, const struct thread_stack *thread,
                              const struct nrm2_hook *hook, const struct label *label, bool unseen)
{
    struct interval *open = malloc(sizeof *open);
    model->failed |= !open;
    if (!open)
        return NULL;
    *open = (struct interval){
        .label = label,
        .start = hook->time,
        .end = hook->time,
        .object = hook->values[0],
        .serial = unseen ? 0 : ++model->serial,
        .name_id = label->name->id,
        .pid = hook->pid,
        .tid = hook->tid,
        .end_tid = hook->tid,
        .thread = thread->index,
        .selected = is_selected(model, thread, label, hook),
        .start_unseen = unseen,
        .lane = hook->lane,
    };
    if (model->sink.async_begin)
        model->sink.async_begin(model->sink.context, open);
    return open;
}

void async_take(struct intervals *model, const struct thread_stack *thread,
                const struct nrm2_hook *hook, const struct label *label)
{
    uint64_t owner = (uint64_t)hook->pid << 32 | label->name->id, id = hook->values[0];
    struct interval *open = keymap_remove(&model->async, owner, id);
    /* IDs are used again, so this interval's end and another's begin may both have been lost. */
    if (open && gaps_since(model, 1u << open->lane | 1u << hook->lane, open->start)) {
        end(model, open, hook->time, ENDED_LOSS);
        free(open);
        open = NULL;
    }
    if (hook->minor & NRM2_MINOR_EXIT) {
        open = open ?: begin(model, thread, hook, label, true);
        if (open) {
            open->end_tid = hook->tid;
            end(model, open, hook->time, ENDED_SEEN);
        }
        free(open);
        return;
    }
    if (open)
        end(model, open, hook->time, ENDED_OUTER);
    free(open);
    if (model->async.count == MOST_ASYNC)
        async_cut(model, hook->time, ENDED_LIMIT);
    open = begin(model, thread, hook, label, false);
    if (open && !keymap_put(&model->async, owner, id, open)) {
        model->failed = true;
        free(open);
    }
}
