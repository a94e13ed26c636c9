/* The stacks of samples and of waits, for the flame graph. */
#include "post/view/view.h"

#define WAIT_SHARE 4 /* of the limit */

/* All threads share their frames, as do the places in one function. */
static void name_new_frames(struct view *view)
{
    const struct tick_tree *stacks = &view->profile.stacks;
    if (!array_extend(&view->frame_of, &view->frame_capacity, stacks->count, sizeof(uint32_t),
                      &view->failed))
        return;
    for (; view->framed < stacks->count; view->framed++) {
        const struct tick_node *node = &stacks->nodes[view->framed];
        if (node->depth <= PROFILE_THREAD_DEPTH)
            continue;
        const char *name = profile_function(&node->label);
        view->frame_of[view->framed] = tick_tree_child(&view->frames, view->frame_of[node->parent],
                                                       view_string(view, name), &node->label);
    }
}

void stacks_take_sample(struct view *view, const struct nrm2_hook *hook)
{
    view->samples += !view->second_pass;
    if (!view->second_pass || view->samples_seen++ % view->stride)
        return;
    uint32_t node =
        profile_note(&view->profile, *view->setup.translator, view->setup.threads, hook);
    view->failed |= view->profile.stacks.failed || view->frames.failed;
    if (node)
        name_new_frames(view);
    if (!node || view->failed)
        return;
    const struct profile_task *task = view->profile.stacks.nodes[node].label.task;
    row_add(view, ROW_SAMPLE, view_thread(view, task->pid, task->tid)->number, 0,
            (struct item){hook->time, hook->time, .key = view->frame_of[node]}, true);
}

void stacks_take_wait(struct view *view, const struct state_slice *slice)
{
    view->lacks_waits |= view->waits++ >= view->setup.limit / WAIT_SHARE;
    if (view->lacks_waits)
        return;
    const struct place *places[NRM2_MAX_FRAMES];
    uint32_t frame = TICK_ROOT;
    for (size_t i = wait_stack(*view->setup.translator, slice, places); i--;)
        frame = tick_tree_child(&view->frames, frame, view_string(view, places[i]->function),
                                &(struct tick_label){0});
    view->failed |= view->frames.failed;
    row_add(view, ROW_WAIT, view_thread(view, slice->pid, slice->tid)->number, 0,
            (struct item){slice->start, slice->end, .key = frame}, true);
}
