#include "post/model/labelled.h"

#include "names/growing.h"
#include "nrm2/format.h"
#include "nrm2/util.h"
#include "post/model/intervals.h"

#define OF_THREAD 0
#define OF_TASK(pid) (1ull << 32 | (pid))
#define OF_ASYNC(pid) (2ull << 32 | (pid))

/* In time order, and apart from each other. */
struct stretches {
    struct stretch {
        uint64_t from, to;
    } * items;
    size_t count, capacity;
};

void labelled_add(struct labelled *labelled, const struct interval *interval, bool *failed)
{
    bool is_async = name_is_async(interval->origin->name);
    struct stretches *all = table_need(&labelled->stretches,
                                       is_async            ? OF_ASYNC(interval->pid)
                                       : interval->in_task ? OF_TASK(interval->pid)
                                                           : OF_THREAD,
                                       is_async            ? interval->start
                                       : interval->in_task ? interval->task
                                                           : interval->tid,
                                       sizeof *all, failed);
    labelled->has_async |= is_async;
    if (!all || is_async)
        return;
    /* What a thread does while a fiber is suspended is not inside that fiber's interval. */
    bool is_apart = interval->overlaps || interval->ending == ENDED_OUTER;
    struct stretch new = {interval->start, is_apart ? interval->start : interval->end};
    size_t at = all->count;
    while (at && all->items[at - 1].from >= new.from)
        at--;
    size_t after = at;
    while (after < all->count && all->items[after].to <= new.to)
        after++;
    if ((at && all->items[at - 1].to >= new.to) ||
        !array_extend(&all->items, &all->capacity, all->count, sizeof new, failed))
        return;
    memmove(all->items + at + 1, all->items + after, (all->count - after) * sizeof new);
    all->count += at + 1 - after;
    all->items[at] = new;
}

bool labelled_note(struct labelled *labelled, const struct nrm2_hook *hook)
{
    bool failed = false;
    if (hook->major != NRM2_MAJOR_MARK || nrm2_mark_kind(hook->minor) != NRM2_MARK_TASK ||
        !hook->value_count)
        return true;
    free(keymap_remove(&labelled->tasks, hook->tid, 0));
    uint64_t *task = hook->minor & NRM2_MINOR_EXIT
                         ? NULL
                         : table_add(&labelled->tasks, hook->tid, 0, sizeof *task, &failed);
    if (task)
        *task = hook->values[0];
    return !failed;
}

static bool has_time(const struct stretches *all, uint64_t time)
{
    size_t low = 0;
    for (size_t high = all ? all->count : 0; low < high;) {
        size_t middle = (low + high) / 2;
        if (all->items[middle].from <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low && time <= all->items[low - 1].to;
}

bool labelled_has_hook(const struct labelled *labelled, const struct nrm2_hook *hook)
{
    const uint64_t *task = keymap_get(&labelled->tasks, hook->tid, 0);
    return has_time(task ? keymap_get(&labelled->stretches, OF_TASK(hook->pid), *task)
                         : keymap_get(&labelled->stretches, OF_THREAD, hook->tid),
                    hook->time);
}

bool labelled_has_async(const struct labelled *labelled, const struct nrm2_hook *hook)
{
    return keymap_get(&labelled->stretches, OF_ASYNC(hook->pid), hook->time);
}

void labelled_rewind(struct labelled *labelled)
{
    keymap_free(&labelled->tasks, free);
}

static void free_stretches(void *all)
{
    free(((struct stretches *)all)->items);
    free(all);
}

void labelled_free(struct labelled *labelled)
{
    labelled_rewind(labelled);
    keymap_free(&labelled->stretches, free_stretches);
}
