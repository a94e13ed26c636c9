/* Dispatches and wake-ups, when either side is in scope. */
#include "bpf/calls.h"
#include "bpf/stacks.h"

struct processor {
    /* The soft interrupt being served, and by which task: PREEMPT_RT can preempt that. */
    uint64_t soft_number, soft_task;

    /* The task that was last seen to get this CPU. It holds while `gate_changed` is the gate's. */
    uint64_t gate_changed, task;
    uint64_t switches; /* of that task until then, or OUTSIDER */
};
#define OUTSIDER UINT64_MAX

MAP(PERCPU_ARRAY, 0, 1, 4, sizeof(struct processor)) processors SEC(".maps");

static __always_inline enum nrm2_task_state task_state(bool preempted, uint32_t state)
{
    if (preempted || !state)
        return NRM2_TASK_RUNNABLE;
    if (state & TASK_INTERRUPTIBLE)
        return NRM2_TASK_SLEEPING;
    if (state & TASK_DEAD)
        return NRM2_TASK_DEAD;
    if (state & TASK_STOPPED_OR_TRACED)
        return NRM2_TASK_STOPPED;
    return state & TASK_NOLOAD ? NRM2_TASK_IDLE : NRM2_TASK_UNINTERRUPTIBLE;
}

/*
 * A kernel may pass over the tracepoint without counting that. It shows at a later dispatch: the
 * task that leaves is not the task that came, or has left in between. Only tasks in scope matter,
 * and no kernel threads: a CPU that goes offline never reports the last one's departure.
 */
static __always_inline void count_unseen(struct gate *state, struct task_struct *previous,
                                         bool inside, struct task_struct *next, bool next_inside)
{
    struct processor *cpu = array_at(&processors, 0);
    if (!cpu)
        return;
    inside = inside && !(previous->flags & PF_KTHREAD);
    next_inside = next_inside && !(next->flags & PF_KTHREAD);
    uint64_t changed = READ_ONCE(state->changed), unseen = 0;
    bool came_inside = cpu->switches != OUTSIDER;
    if (cpu->task != (uint64_t)previous)
        unseen = inside || came_inside;
    else if (inside && came_inside)
        unseen = 2 * (previous->nvcsw + previous->nivcsw - cpu->switches - 1);
    if ((int64_t)unseen > 0 && cpu->gate_changed == changed)
        __sync_fetch_and_add(&state->unseen_dispatches, unseen);
    cpu->gate_changed = changed;
    cpu->task = (uint64_t)next;
    cpu->switches = next_inside ? next->nvcsw + next->nivcsw : OUTSIDER;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(sched_dispatch, bool preempted, struct task_struct *previous, struct task_struct *next,
             unsigned int previous_state)
{
    struct gate *state = array_at(&gate, 0);
    if (!state || !state->events[EVENT_DISPATCH])
        return 0;
    uint64_t from = task_ids(previous), to = task_ids(next);
    bool inside = in_scope(state, from), next_inside = in_scope(state, to);
    count_unseen(state, previous, inside, next, next_inside);
    if (!inside && !next_inside)
        return 0;
    name_once(state, previous, from);
    name_once(state, next, to);
    /* Of an outsider, the trace gets only the ID and the name. */
    uint64_t leaves = task_state(preempted, previous_state);
    uint64_t values[] = {to >> 32, (uint32_t)to, leaves,
                         inside ? call_in_progress(previous) : NRM2_NO_CALL};
    if (inside && state->events[EVENT_DISPATCH] & GATE_WIDE && leaves != NRM2_TASK_RUNNABLE &&
        leaves != NRM2_TASK_DEAD && !runs_recorder(state, from))
        write_with_stack(ctx, PROBE_FRAMES, from, NRM2_MAJOR_SCHED, NRM2_SCHED_DISPATCH, values, 4);
    else
        write_words(LANE_KERNEL, from, NRM2_TYPE_VALUES, NRM2_MAJOR_SCHED, NRM2_SCHED_DISPATCH,
                    values, 4);
    return 0;
}

SEC("tp_btf/softirq_entry")
int BPF_PROG(sched_soft_enter, unsigned int number)
{
    struct processor *cpu = array_at(&processors, 0);
    if (cpu) {
        cpu->soft_number = number;
        cpu->soft_task = bpf_get_current_task();
    }
    return 0;
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(sched_soft_exit)
{
    struct processor *cpu = array_at(&processors, 0);
    if (cpu && cpu->soft_task == bpf_get_current_task())
        cpu->soft_task = 0;
    return 0;
}

/*
 * The kernel's own count of nested interrupts is out of reach without CONFIG_KALLSYMS_ALL. But an
 * interrupt runs on a stack of its own, unless it came in from user mode, where no call is in
 * progress. Of the soft interrupts only the network's does a thread's work: it delivers over
 * loopback.
 */
static __always_inline uint64_t waking_context(void *context, struct task_struct *waker)
{
    const struct processor *cpu = array_at(&processors, 0);
    if (cpu && cpu->soft_task == (uint64_t)waker)
        return cpu->soft_number == NET_RX_SOFTIRQ && waker->pid ? NRM2_WAKE_SOFT
                                                                : NRM2_WAKE_INTERRUPT;
    uint64_t here = 0, top = 0, registers = bpf_task_pt_regs(waker);
    bpf_probe_read_kernel(&here, sizeof here, &context);
    bpf_probe_read_kernel(&top, sizeof top, &registers);
    if (!waker->pid || here < (uint64_t)waker->stack || here > top)
        return NRM2_WAKE_INTERRUPT;
    /* A kernel thread, or one that is ending, is in no call either. */
    return waker->mm && !(waker->flags & PF_KTHREAD) && call_in_progress(waker) == NRM2_NO_CALL
               ? NRM2_WAKE_INTERRUPT
               : 0;
}

static __always_inline int wakeup(void *context, struct task_struct *task, bool new)
{
    struct gate *state = array_at(&gate, 0);
    if (!state || !state->events[EVENT_WAKEUP])
        return 0;
    struct task_struct *waker = bpf_get_current_task_btf();
    uint64_t from = task_ids(waker), to = task_ids(task);
    if (!in_scope(state, from) && !in_scope(state, to))
        return 0;
    name_once(state, waker, from);
    name_once(state, task, to);
    WRITE_HOOK(LANE_KERNEL, from, NRM2_MAJOR_SCHED, NRM2_SCHED_WAKEUP, to >> 32, (uint32_t)to,
               new ? NRM2_WAKE_NEW : waking_context(context, waker));
    return 0;
}

/* Unlike sched_wakeup, which may run on the woken task's CPU, this one runs in the waker. */
SEC("tp_btf/sched_waking")
int BPF_PROG(sched_wakeup, struct task_struct *task)
{
    return wakeup(ctx, task, false);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(sched_new_task, struct task_struct *task)
{
    return wakeup(ctx, task, true);
}
