#include "post/model/loops.h"

#include "nrm2/util.h"
#include "post/decode/objects.h"

#define LEAST_POLLS 2
#define MOST_CANDIDATES 64 /* of one thread */

/* The call that the hook enters or blocks in, or NRM2_NO_CALL. */
static uint32_t call_of(const struct nrm2_hook *hook)
{
    if (hook->major == NRM2_MAJOR_SYSCALL)
        return hook->minor & NRM2_MINOR_EXIT ? NRM2_NO_CALL : hook->minor;
    return hook->major == NRM2_MAJOR_SCHED && hook->minor == NRM2_SCHED_DISPATCH &&
                   hook->value_count >= 4 && hook->values[2] == NRM2_TASK_SLEEPING
               ? hook->values[3]
               : NRM2_NO_CALL;
}

static uint32_t descriptor_of(const struct nrm2_hook *hook)
{
    struct object object = hook->major == NRM2_MAJOR_SCHED ? object_of(hook) : (struct object){0};
    return object.kind == NRM2_OBJECT_EPOLL ? object.values[0] : 0;
}

bool loop_polls(const struct loop *loop, const struct nrm2_hook *hook)
{
    return loop->has_calls == (hook->major == NRM2_MAJOR_SYSCALL) && loop->call == call_of(hook) &&
           loop->descriptor == descriptor_of(hook);
}

bool loops_note(struct keymap *loops, enum nrm2_arch arch, const struct nrm2_hook *hook)
{
    uint32_t call = call_of(hook);
    if (call == NRM2_NO_CALL || !nrm2_waits_in_poll(nrm2_call_waits(arch, call)))
        return true;
    struct loop *first = keymap_get(loops, hook->tid, 0), *loop = first;
    unsigned others = 0;
    for (; loop && !loop_polls(loop, hook); loop = loop->other)
        others++;
    if (!loop && others < MOST_CANDIDATES) {
        if (!(loop = malloc(sizeof *loop)) || !keymap_put(loops, hook->tid, 0, loop)) {
            free(loop);
            return false;
        }
        *loop = (struct loop){call, descriptor_of(hook), hook->major == NRM2_MAJOR_SYSCALL,
                              .first = hook->time, .other = first};
    }
    if (loop) {
        loop->count++;
        loop->last = hook->time;
    }
    return true;
}

static void free_candidates(void *first)
{
    for (struct loop *loop = first, *other; loop; loop = other) {
        other = loop->other;
        free(loop);
    }
}

/* The loop encloses the other polls. Of those that last about as long, it is the most frequent. */
static struct loop best_of(const struct loop *first)
{
    uint64_t longest = 0;
    for (const struct loop *loop = first; loop; loop = loop->other)
        longest = MAX(longest, loop->last - loop->first);
    struct loop best = {0};
    for (const struct loop *loop = first; loop; loop = loop->other) {
        if (2 * (loop->last - loop->first) >= longest && loop->count + loop->has_calls > best.count)
            best = *loop;
    }
    best.other = NULL;
    return best;
}

void loops_choose(struct keymap *loops)
{
    /* A removal may move a later entry into the slot, which is therefore looked at again. */
    for (size_t i = 0; i < loops->capacity; i++) {
        for (struct loop *first; (first = loops->slots[i].value);) {
            struct loop best = best_of(first);
            free_candidates(first->other);
            *first = best;
            if (best.count >= LEAST_POLLS)
                break;
            free(keymap_remove(loops, loops->slots[i].a, 0));
        }
    }
}

void loops_free(struct keymap *loops)
{
    keymap_free(loops, free_candidates);
}
