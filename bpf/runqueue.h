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

/* Looks how much time the hypervisor has taken from this CPU, and writes a hook if `recorded`. */
int note_stolen_time(uint64_t ids, uint32_t recorded);

/* For a task that stops waiting for a CPU. `ids` is 0 for an outsider, which gets no hook. */
int note_throttling(uint64_t task, uint64_t ids);
