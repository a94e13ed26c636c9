/*
 * The direct lane wherever the fast path gives up: another thread's turn, the end of a section, a
 * large hook, an old anchor. bpf/layout.h explains the protocol.
 */
#include <time.h>

#include "api/marker/fast.h"

#ifdef HAVE_DIRECT_WRITER

#pragma weak __rseq_offset
#pragma weak __rseq_size

/* A wider pair of counter reads around clock_gettime means that the thread was interrupted. */
#define ANCHOR_WIDTH_NS 400
/* A sequence that a debugger single-steps never finishes, so the tries are bounded. */
#define WRITE_TRIES 64
#define HELLO_TRIES 4

static struct rseq *registered_rseq(void)
{
    if (!&__rseq_size || !__rseq_size)
        return NULL;
    struct rseq *rseq = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    return (int32_t)READ_ONCE(rseq->cpu_id) >= 0 ? rseq : NULL;
}

static bool ask_identity(struct thread *thread, uint64_t process_token)
{
    static uint64_t hellos;
    for (int try = 0; try < HELLO_TRIES; try++) {
        uint64_t token =
            lane_hash(process_token + __atomic_add_fetch(&hellos, 1, __ATOMIC_RELAXED));
        swtrace_tell(PROBE_THREAD_HELLO, 0, token);
        struct identity *answer = &thread->lanes.header->identities[token % DIRECT_IDENTITIES];
        thread->ids = READ_ONCE(answer->ids);
        thread->namespace_offset = READ_ONCE(answer->clock_offset);
        if (READ_ONCE(answer->check) ==
            identity_check(token, thread->ids, thread->namespace_offset))
            return true;
    }
    return false;
}

bool swtrace_direct_enter(struct thread *thread, uint64_t process_token)
{
    thread->rseq = registered_rseq();
    if (!thread->rseq || (!thread->lanes.shared && !ask_identity(thread, process_token)))
        return false;
    uint64_t scale = thread->lanes.cycle_scale;
    thread->hash = lane_hash(thread->ids + 1);
    thread->room = thread->lanes.section_size - FAST_LENGTH;
    thread->cycle_scale = scale;
    thread->anchor_life = scale >> 32 ? ((uint64_t)ROUTE_LIFE_NS << 32) / (scale >> 32) : 0;
    return true;
}

/* Once any anchor from before a fork is too old to pass. */
static void open_fast_path(const struct thread *thread)
{
    struct process *process = &swtrace_process;
    uint64_t first = READ_ONCE(process->first_anchor);
    if (!first)
        WRITE_ONCE(process->first_anchor, thread->anchor);
    else if (!READ_ONCE(process->anchor_life) &&
             (int64_t)(thread->anchor - first) >= (int64_t)thread->anchor_life)
        WRITE_ONCE(process->anchor_life, thread->anchor_life);
}

/*
 * The anchor pairs the clock with the later counter read, so scaled times lag a little and never
 * lead the kernel's. Offset and anchor are each right alone, whatever a signal handler does
 * between.
 */
static uint64_t now(struct thread *thread)
{
    uint64_t time;
    if (anchored_time(to_fast(thread), thread->anchor_life, &time))
        return advance(thread, time);
    struct timespec clock;
    uint64_t before = read_cycles();
    clock_gettime(CLOCK_MONOTONIC, &clock);
    uint64_t after = read_cycles_in_order();
    time = clock.tv_sec * 1000000000ull + clock.tv_nsec - thread->namespace_offset;
    if (thread->cycle_scale &&
        cycles_to_ns(after - before, thread->cycle_scale) <= ANCHOR_WIDTH_NS &&
        thread->stamp == current_stamp()) {
        thread->clock_offset = time - cycles_to_ns(after, thread->cycle_scale);
        signal_fence();
        thread->anchor = after;
        open_fast_path(thread);
    }
    return advance(thread, time);
}

static void remember_section(struct thread *thread, const struct change *change, struct slot *slot)
{
    thread->cpu = NO_CPU;
    signal_fence();
    thread->lane = change->lane;
    thread->section = (char *)slot->data;
    thread->section_head = lane_head(lane_section(change->head), 0);
    signal_fence();
    thread->cpu = change->cpu;
}

/* A counted loss is a success. */
static bool append(struct thread *thread, struct encoded *encoded, bool remember)
{
    const struct lanes *lanes = &thread->lanes;
    for (int try = 0; try < WRITE_TRIES; try++) {
        uint32_t cpu = READ_ONCE(thread->rseq->cpu_id);
        if (cpu >= lanes->cpus)
            return false;
        struct lane *lane = (struct lane *)(lanes->header + 1) + cpu;
        uint64_t head = READ_ONCE(lane->head), section = lane_section(head);
        uint32_t offset = lane_offset(head);
        if (!offset && section >= READ_ONCE(lane->limit)) {
            __atomic_fetch_add(&lane->lost, 1, __ATOMIC_RELAXED);
            return true;
        }

        uint64_t index = (uint64_t)cpu * lanes->sections + section % lanes->sections;
        struct slot *slot = (void *)((char *)lanes->header + direct_slots_offset(lanes->cpus) +
                                     index * lane_stride(lanes->section_size));
        bool introduce = !offset || READ_ONCE(lane->owner) != head + thread->hash;
        uint32_t total = encoded->length + (introduce ? NRM2_THREAD_HOOK : 0);
        struct change change = {.cpu = cpu, .lane = lane, .head = head};
        if (offset + total > lanes->section_size) {
            change.new_head = lane_head(section + 1, 0);
            change.field = &slot->used;
            change.value = offset;
            apply_change(thread->rseq, &change);
            continue;
        }

        /* Read after the head, so that no hook before this one in the lane is newer. */
        set_time(encoded, now(thread));
        change.new_head = head + total;
        change.new_owner = change.new_head + thread->hash;
        change.field = offset ? &slot->unused[0] : &slot->lost_before;
        change.value = READ_ONCE(lane->lost);
        change.to = (char *)slot->data + offset;
        change.pieces = encoded->pieces + !introduce;
        change.pieces_end = encoded->end;
        if (apply_change(thread->rseq, &change)) {
            if (remember)
                remember_section(thread, &change, slot);
            return true;
        }
    }
    return false;
}

bool swtrace_direct_write(struct thread *thread, const struct hook *hook, bool wide)
{
    ENCODED(encoded, hook);
    swtrace_encode(&encoded, hook, wide);

    /* A handler that changed the thread's state now would leave this hook half in each facility. */
    uint32_t nested = thread->changing;
    thread->changing = 1;
    signal_fence();
    encoded.thread[2] = thread->ids;
    bool written =
        thread->route == ROUTE_DIRECT && thread->rseq && append(thread, &encoded, !nested);
    signal_fence();
    thread->changing = nested;
    return written;
}

#else

bool swtrace_direct_enter(struct thread *thread, uint64_t process_token)
{
    (void)thread, (void)process_token;
    return false;
}

bool swtrace_direct_write(struct thread *thread, const struct hook *hook, bool wide)
{
    (void)thread, (void)hook, (void)wide;
    return false;
}

#endif
