/*
 * Metrics. The counters run per CPU, so a thread's own count is what it had gathered when it last
 * left a CPU, plus what this CPU has counted since it arrived.
 */
#include "bpf/common.h"

#define READ_TRIES 2

struct counts {
    uint64_t values[METRICS_MAX];
    uint64_t mark; /* of a thread, the gate's metric_set; of a CPU, a count of its switches */
};

/* Counter M of CPU C is at C * METRICS_MAX + M. */
MAP(PERF_EVENT_ARRAY, BPF_F_PRESERVE_ELEMS, 1, 4, 4) counters SEC(".maps");

MAP(PERCPU_ARRAY, 0, 1, 4, sizeof(struct counts)) arrivals SEC(".maps");

/* Only threads that wrote a hook with metrics. Preallocated: the scheduler cannot allocate. */
MAP(HASH, 0, 1, 4, sizeof(struct counts)) gathered SEC(".maps");

/* Returns 0 when every counter could be read. */
__noinline int metrics_read(struct counts *now, uint32_t count)
{
    uint64_t first = (uint64_t)bpf_get_smp_processor_id() * METRICS_MAX;
    for (uint32_t i = 0; now && i < METRICS_MAX && i < count; i++) {
        uint64_t reading[3];
        if (bpf_perf_event_read_value(&counters, first + i, (void *)reading, sizeof reading))
            return -1;
        now->values[i] = reading[0];
    }
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(metrics_switch, bool preempted, struct task_struct *previous, struct task_struct *next,
             unsigned int previous_state)
{
    struct gate *state = array_at(&gate, 0);
    struct counts *arrival = array_at(&arrivals, 0), now = {0};
    if (!state || !arrival ||
        (!in_scope(state, task_ids(previous)) && !in_scope(state, task_ids(next))))
        return 0;
    uint32_t tid = previous->pid;
    struct counts *own = bpf_map_lookup_elem(&gathered, &tid);
    if (!metrics_read(&now, state->metric_count)) {
#pragma unroll
        for (int i = 0; i < METRICS_MAX; i++) {
            if (own)
                own->values[i] += now.values[i] - arrival->values[i];
            arrival->values[i] = now.values[i];
        }
    }
    arrival->mark++;
    if (own && previous_state & TASK_DEAD)
        bpf_map_delete_elem(&gathered, &tid);
    return 0;
}

/* A thread's counts start at its first hook. A uprobe's program can be preempted, so it retries. */
static __always_inline bool read_own(const struct gate *state, struct counts *result)
{
    uint32_t tid = bpf_get_current_pid_tgid();
    struct counts *arrival = array_at(&arrivals, 0), *own = bpf_map_lookup_elem(&gathered, &tid);
    if (!own) {
        bpf_map_update_elem(&gathered, &tid, result, BPF_ANY);
        own = bpf_map_lookup_elem(&gathered, &tid);
    }
    for (int try = 0; own && arrival && try < READ_TRIES; try++) {
        uint64_t switches = READ_ONCE(arrival->mark);
        if (metrics_read(result, state->metric_count))
            return false;
        if (own->mark != state->metric_set) {
#pragma unroll
            for (int i = 0; i < METRICS_MAX; i++)
                own->values[i] = arrival->values[i] - result->values[i];
            own->mark = state->metric_set;
        }
#pragma unroll
        for (int i = 0; i < METRICS_MAX; i++)
            result->values[i] += READ_ONCE(own->values[i]) - READ_ONCE(arrival->values[i]);
        if (READ_ONCE(arrival->mark) == switches)
            return true;
    }
    return false;
}

/* A hook whose counters cannot be read goes without them, and never with zeros. */
__noinline int metrics_claim(struct claim *claim, uint32_t kind, uint64_t ids, uint32_t length)
{
    struct gate *state = array_at(&gate, 0);
    struct counts own = {0};
    uint32_t count = state ? state->metric_count : 0;
    if (!with_metrics || !claim || !state || !count || count > METRICS_MAX ||
        !read_own(state, &own))
        return lane_claim(claim, kind, ids, length);

    uint32_t size = NRM2_HOOK_HEADER + 8 * count;
    if (!lane_claim(claim, kind, ids, length + size))
        return 0;
    uint64_t *out = claim_at(claim, length);
    if (out) {
        out[0] = nrm2_word(size, NRM2_TYPE_VALUES, NRM2_MAJOR_METRICS, (1u << count) - 1);
        out[1] = claim->time;
        /* Newer compilers would drop the constant bound, which is all that the verifier knows. */
        barrier_var(count);
        for (uint32_t i = 0; i < METRICS_MAX && i < count; i++)
            out[2 + i] = own.values[i];
    }
    return 1;
}
