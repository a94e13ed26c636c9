/*
 * Dispatches and wake-ups, when either side is in scope, and the dispatches of a CPU for which a
 * thread in scope is waiting.
 */
#include "bpf/runqueue.h"
#include "bpf/sleepers.h"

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

/* Of an outsider, the trace gets only the ID and the name. */
static __always_inline void write_dispatch(void *context, const struct gate *state,
                                           struct task_struct *previous, uint64_t from, uint64_t to,
                                           enum nrm2_task_state leaves)
{
    struct draft *hook = draft_start(DRAFT_DISPATCH, NRM2_SCHED_DISPATCH, NRM2_DISPATCH_OBJECT);
    if (!hook)
        return;
    bool inside = in_scope(state, from);
    bool blocks = inside && leaves != NRM2_TASK_RUNNABLE && leaves != NRM2_TASK_DEAD &&
                  !runs_recorder(state, from);
    bool describes = blocks && state->events[EVENT_WAIT];
    hook->values[0] = to >> 32;
    hook->values[1] = (uint32_t)to;
    hook->values[2] = leaves;
    hook->values[3] = NRM2_NO_CALL;
    if (inside) {
        const struct pt_regs *registers = registers_of(previous);
        uint32_t call = hook->values[3] = call_in_progress(previous, registers);
        hook->values[NRM2_DISPATCH_OBJECT] = can_read_run_queues() ? NRM2_OBJECT_RIVALS : 0;
        hook->count++;
        if (describes) {
            hook->values[NRM2_DISPATCH_OBJECT] |= NRM2_OBJECT_SOUGHT | stall_flags(previous);
            read_call(hook, state, call, registers);
            sleeper_read_registers(hook, previous, registers);
        }
    } else if (pid_namespace && !from && previous->pid) {
        hook->values[NRM2_DISPATCH_OBJECT] = NRM2_OBJECT_HIDDEN;
        hook->count++;
    }
    if (describes)
        describe_wait(hook);

    struct claim claim = {0};
    if (blocks && state->events[EVENT_DISPATCH] & GATE_WIDE
            ? !claim_with_stack(&claim, context, PROBE_FRAMES, from, NRM2_MAJOR_SCHED,
                                draft_length(hook))
            : !claim_hook(&claim, LANE_KERNEL, from, NRM2_MAJOR_SCHED, draft_length(hook)))
        return;
    draft_commit(hook, &claim);
    if (describes)
        sleeper_save(hook, from, claim.time);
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
    note_stolen_time(state, previous, from, inside || next_inside);
    if (is_in_group(next))
        note_throttling(address_of(next), next_inside ? to : 0);
    if (!inside && !next_inside && !scope_is_waiting())
        return 0;
    name_once(state, previous, from);
    name_once(state, next, to);
    write_dispatch(ctx, state, previous, from, to, task_state(preempted, previous_state));
    return 0;
}

/*
 * A sleeping thread is moved too: as it is woken, or while the scheduler delays taking it off its
 * queue. It has then waited for no CPU.
 */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(sched_migrate, struct task_struct *task, int new_cpu)
{
    struct gate *state = array_at(&gate, 0);
    if (!can_read_run_queues() || !state || !state->events[EVENT_DISPATCH] ||
        !READ_BITS(task, on_rq) ||
        (bpf_core_field_exists(task->se.sched_delayed) && task->se.sched_delayed))
        return 0;
    uint64_t ids = task_ids(task);
    if (!in_scope(state, ids))
        return 0;
    struct rq *queue = task->se.cfs_rq->rq;
    struct task_struct *runner = queue->curr;
    uint64_t runs = task_ids(runner);
    if (is_in_group(task))
        note_throttling(address_of(task), ids);
    name_once(state, runner, runs);
    struct draft *hook = draft_start(DRAFT_OF_WAITER, NRM2_SCHED_MIGRATE, 4);
    if (!hook)
        return 0;
    hook->values[0] = queue->cpu;
    hook->values[1] = new_cpu;
    hook->values[2] = !runs && runner->pid ? UINT32_MAX : runs >> 32;
    hook->values[3] = (uint32_t)runs;
    draft_write_for(hook, ids);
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
static __always_inline uint64_t waking_context(struct draft *hook, void *context,
                                               struct task_struct *waker)
{
    const struct processor *cpu = array_at(&processors, 0);
    if (cpu && cpu->soft_task == (uint64_t)waker)
        return cpu->soft_number != NET_RX_SOFTIRQ ? NRM2_WAKE_INTERRUPT
               : waker->pid                       ? NRM2_WAKE_SOFT
                                                  : NRM2_WAKE_PACKET;
    const struct pt_regs *registers = registers_of(waker);
    uint64_t here = draft_address(hook, context), top = draft_address(hook, registers);
    if (!waker->pid || here < (uint64_t)waker->stack || here > top)
        return NRM2_WAKE_INTERRUPT;
    /* A kernel thread, or one that is ending, is in no call either. */
    return waker->mm && !(waker->flags & PF_KTHREAD) &&
                   call_in_progress(waker, registers) == NRM2_NO_CALL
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
    if (new) {
        WRITE_HOOK(LANE_KERNEL, from, NRM2_MAJOR_SCHED, NRM2_SCHED_WAKEUP, to >> 32, (uint32_t)to,
                   NRM2_WAKE_NEW);
        return 0;
    }
    struct draft *hook = draft_start(DRAFT_WAKEUP, NRM2_SCHED_WAKEUP, NRM2_WAKEUP_OBJECT);
    if (!hook)
        return 0;
    hook->values[0] = to >> 32;
    hook->values[1] = (uint32_t)to;
    hook->values[2] = waking_context(hook, context, waker);
    if (state->events[EVENT_WAIT] && in_scope(state, to))
        sleeper_wake(hook, task, to);
    draft_write(hook, from);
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
