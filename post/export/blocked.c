#include "post/export/blocked.h"

#include <stdlib.h>

#include "names/growing.h"

struct wait {
    uint64_t since;
    uint32_t node; /* TICK_ROOT without a stack */
    uint32_t cpu;
};

static void take_state(void *context, const struct state_slice *slice)
{
    struct blocked *blocked = context;
    if (slice->state != THREAD_BLOCKED || slice->end <= blocked->from ||
        !selection_has_thread(blocked->selection, slice->pid, slice->tid))
        return;
    const struct wait *wait = keymap_get(&blocked->waits, slice->tid, 0);
    bool seen = wait && wait->since == slice->start;
    if (!ranges_have(&blocked->selection->cpus, seen ? wait->cpu : STATES_NO_CPU))
        return;
    struct profile *profile = blocked->profile;
    uint64_t time = slice->end - (slice->start < blocked->from ? blocked->from : slice->start);
    bool has_stack = seen && wait->node;
    tick_tree_add(&profile->stacks,
                  has_stack ? wait->node
                            : profile_thread(profile, blocked->threads, slice->pid, slice->tid),
                  time);
    profile->ticks += time;
    profile->with_stack += has_stack ? time : 0;
}

void blocked_open(struct blocked *blocked, const struct nrm2_trace *trace)
{
    blocked->states = states_new(trace, &(struct state_sink){blocked, take_state, NULL});
    blocked->profile->stacks.failed |= !blocked->states;
}

static uint32_t node_of(struct blocked *blocked, struct translator *translator,
                        const struct nrm2_hook *hook)
{
    struct tick_tree *stacks = &blocked->profile->stacks;
    const struct place *places[NRM2_MAX_FRAMES];
    size_t count = translate_stack(translator, hook, places);
    uint32_t node = count ? profile_thread(blocked->profile, blocked->threads, hook->pid, hook->tid)
                          : TICK_ROOT;
    while (node && count--) {
        struct tick_label label = {.task = stacks->nodes[node].label.task, .place = places[count]};
        node = tick_tree_child(stacks, node, label.place->id, &label);
    }
    return node;
}

void blocked_take(struct blocked *blocked, struct translator *translator,
                  const struct nrm2_hook *hook)
{
    bool *failed = &blocked->profile->stacks.failed;
    *failed = *failed || !states_take(blocked->states, hook);
    if (*failed || hook->major != NRM2_MAJOR_SCHED || hook->minor != NRM2_SCHED_DISPATCH ||
        hook->value_count < 3 || !selection_has_thread(blocked->selection, hook->pid, hook->tid))
        return;
    if (hook->values[2] == NRM2_TASK_DEAD) {
        free(keymap_remove(&blocked->waits, hook->tid, 0));
        return;
    }
    struct wait *wait = table_need(&blocked->waits, hook->tid, 0, sizeof *wait, failed);
    if (wait)
        *wait = (struct wait){hook->time, node_of(blocked, translator, hook), hook->cpu};
}

void blocked_close(struct blocked *blocked, uint64_t time)
{
    if (blocked->states)
        states_finish(blocked->states, time);
    states_free(blocked->states);
    keymap_free(&blocked->waits, free);
}
