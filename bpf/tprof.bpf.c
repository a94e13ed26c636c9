/*
 * Profiler ticks, from a timer or from a counter's overflow.
 *
 * The kernel skips ticks without telling: it throttles a timer that fires too often, drops the
 * periods that pass while the interrupt is delayed, and runs no program inside another. So each
 * thread's ticks are compared with its CPU time, and a tick says how many were skipped before it.
 */
#include "bpf/runqueue.h"
#include "bpf/stacks.h"

#define ACCOUNTS 4096
/* A thread that runs in short bursts meets n +- sqrt(n) ticks. Five times that is no accident. */
#define CHANCE_SQUARED 25
/* An account that lacks nothing starts afresh after this many, to notice a change sooner. */
#define SETTLED_TICKS 1000
#define YOUNG_NS 20000000

/* One thread's ticks since its CPU time was `start`. Another thread may take it over any time. */
struct account {
    uint64_t check; /* identifies the thread, and vouches that `start` is its own */
    uint64_t start, ticks;
    uint64_t sleeps;   /* the kernel's count of them, at the start */
    uint64_t latest;   /* the CPU time at the previous tick */
    uint64_t taken_at; /* by this thread */
};
#define NOT_STARTED UINT64_MAX

MAP(ARRAY, 0, ACCOUNTS, 4, sizeof(struct account)) tick_accounts SEC(".maps");

static __always_inline void start_account(struct account *account, const struct task_struct *task,
                                          uint64_t owner, uint64_t start)
{
    account->sleeps = start ? task->nvcsw : 0;
    account->ticks = 0;
    account->start = start;
    account->check = owner ^ start;
}

/*
 * The kernel brings a thread's CPU time up to date only at a dispatch or at the scheduler's own
 * tick. So an account starts, and is compared, only when that has just happened.
 */
__noinline uint32_t count_skipped_ticks(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct gate *state = array_at(&gate, 0);
    struct account *account = array_at(&tick_accounts, (uint32_t)task->pid % ACCOUNTS);
    uint64_t period = state ? READ_ONCE(state->tick_period) : 0;
    if (!period || !account || !task->pid)
        return 0;
    uint64_t used = task->se.sum_exec_runtime, born = task->start_time, since = state->changed;
    uint64_t owner = lane_hash((uint64_t)BPF_CORE_READ(task, stack) ^ born) + since;
    uint64_t start = READ_ONCE(account->start);
    if (READ_ONCE(account->check) != (owner ^ start)) {
        /* All of a new thread's time counts, unless it has had this account before. */
        bool is_new = born > since && born > account->taken_at && used < YOUNG_NS &&
                      (uint32_t)current_ids() != state->adopted;
        start = is_new ? 0 : NOT_STARTED;
        start_account(account, task, owner, start);
        account->latest = is_new ? 0 : used;
        account->taken_at = bpf_ktime_get_ns();
    }
    uint64_t ticks = ++account->ticks;
    if (used == account->latest)
        return 0;
    account->latest = used;

    uint64_t due = used > start ? (used - start) / period : 0;
    uint64_t explained = ticks + (task->nvcsw - account->sleeps) * state->wake_up_ns / period;
    uint64_t lacking = due > explained ? (uint32_t)(due - explained) : 0;
    uint32_t skipped = lacking * lacking > CHANCE_SQUARED * due ? lacking : 0;
    if (skipped)
        __sync_fetch_and_add(&state->skipped_ticks, skipped);
    if (start == NOT_STARTED)
        start_account(account, task, owner, used);
    else if (skipped || (!lacking && due >= SETTLED_TICKS))
        start_account(account, task, owner, start + due * period);
    return skipped;
}

static __always_inline void write_tick(struct bpf_perf_event_data *context,
                                       const struct gate *state, uint64_t ids,
                                       const uint64_t *values, uint32_t count)
{
    bool kernel = (int64_t)values[2] < 0;
    uint32_t minor = kernel ? NRM2_TPROF_KERNEL : NRM2_TPROF_USER;
    if (state->tick_stacks)
        write_with_stack(context, kernel ? 0 : -1, ids, NRM2_MAJOR_TPROF, minor, values, count);
    else
        write_words(LANE_KERNEL, ids, NRM2_TYPE_VALUES, NRM2_MAJOR_TPROF, minor, values, count);
}

SEC("perf_event")
int tprof_tick(struct bpf_perf_event_data *context)
{
    struct gate *state = gate_open(NRM2_MAJOR_TPROF);
    uint64_t ids = current_ids();
    if (!state || runs_recorder(state, ids) ||
        !(in_scope(state, ids) || (state->whole_machine && !bpf_get_current_pid_tgid())))
        return 0;
    if (state->events[EVENT_DISPATCH])
        note_stolen_time(state, bpf_get_current_task_btf(), ids, true);
    uint32_t skipped = count_skipped_ticks();
    uint64_t values[] = {ids >> 32, (uint32_t)ids, PT_REGS_IP(&context->regs), skipped};
    if (skipped)
        write_tick(context, state, ids, values, 4);
    else
        write_tick(context, state, ids, values, 3);
    return 0;
}
