/* Why a thread does not have its CPU, from the scheduler's own structures. */
#pragma once

#include "bpf/common.h"

/* A task leads to its run queue only in a kernel with CONFIG_FAIR_GROUP_SCHED. */
static __always_inline bool can_read_run_queues(void)
{
    return bpf_core_field_exists(struct sched_entity, cfs_rq);
}

/* Whether the task is in a cgroup with the CPU controller, which could have a quota. */
static __always_inline bool is_in_group(struct task_struct *task)
{
    return bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time) && task->se.depth;
}

/* At a dispatch between outsiders: whether a thread in scope may be waiting for this CPU. */
int scope_is_waiting(void);

#define LEAST_STOLEN_NS 200000

struct stolen {
    uint64_t total, gate_changed; /* the total holds while `gate_changed` is the gate's */
};

MAP(PERCPU_ARRAY, 0, 1, 4, sizeof(struct stolen)) stolen_times __weak SEC(".maps");

int write_stolen_time(uint64_t ids, uint64_t stolen);

/*
 * Looks how much time the hypervisor has taken from the current task's CPU, and writes a hook if
 * `recorded`. One of the kernel's sums is current at every dispatch, and the other at its own
 * ticks.
 */
static __always_inline void note_stolen_time(const struct gate *state, struct task_struct *task,
                                             uint64_t ids, bool recorded)
{
    struct stolen *seen = array_at(&stolen_times, 0);
    if (!seen || !can_read_run_queues() || !bpf_core_field_exists(struct rq, prev_steal_time))
        return;
    struct rq *queue = task->se.cfs_rq->rq;
    uint64_t total = queue->prev_steal_time, changed = READ_ONCE(state->changed);
    if (bpf_core_field_exists(struct rq, prev_steal_time_rq) && queue->prev_steal_time_rq > total)
        total = queue->prev_steal_time_rq;
    uint64_t stolen = seen->gate_changed == changed ? total - seen->total : 0;
    *seen = (struct stolen){total, changed};
    if (recorded && (int64_t)stolen >= LEAST_STOLEN_NS)
        write_stolen_time(ids, stolen);
}

/* For the task at that address, which stops waiting for a CPU. `ids` is 0 for an outsider, which
 * gets no hook. */
int note_throttling(uint64_t address, uint64_t ids);
