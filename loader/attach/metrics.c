#include "loader/attach/metrics.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loader/attach/links.h"
#include "loader/attach/pins.h"

#define COUNTERS_PIN "counters"

/* The map keeps the event. */
static int open_counter(const struct metrics *metrics, int map, uint32_t cpu, uint32_t index)
{
    const char *name = counter_at(metrics->counters[index])->name;
    struct perf_event_attr event = counter_event(metrics->counters[index], metrics->level);
    SCOPED_FD fd = (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENODEV
                   ? 0
                   : loader_fail(errno, "cannot open the counter %s on CPU %u: %m", name, cpu);
    uint64_t value;
    uint32_t key = cpu * METRICS_MAX + index;
    if (read(fd, &value, sizeof value) != sizeof value)
        return loader_fail(EBUSY,
                           "CPU %u has no register left for the counter %s; choose fewer metrics",
                           cpu, name);
    if (bpf_map_update_elem(map, &key, &fd, BPF_ANY))
        return loader_fail(errno, "cannot use the counter %s: %m", name);
    return 0;
}

int metrics_start(struct facility *facility, const char *program)
{
    if (link_exists(facility, program))
        return 0;
    const struct state *state = facility->state;
    const struct metrics *metrics = &state->settings.metrics;
    int map = pin_open(facility, COUNTERS_PIN), status = 0;
    if (map < 0)
        return loader_fail(errno, "cannot open the map of counters: %m");
    for (uint32_t i = 0; !status && i < state->geometry.cpus * metrics->count; i++)
        status = open_counter(metrics, map, i / metrics->count, i % metrics->count);
    /* A private facility's counters last only as long as this descriptor. */
    if (state->traits.has_recorder)
        link_keep(facility, METRICS_PROGRAM "-" COUNTERS_PIN, map);
    else
        close(map);
    if (status || (status = link_tracepoint(facility, program))) {
        metrics_stop(facility, program);
        return status;
    }
    facility->gate->metric_set++;
    __atomic_store_n(&facility->gate->metric_count, metrics->count, __ATOMIC_RELEASE);
    return 0;
}

void metrics_stop(struct facility *facility, const char *program)
{
    if (!facility->gate->metric_count && !facility->state->settings.metrics.count)
        return;
    WRITE_ONCE(facility->gate->metric_count, 0);
    links_drop(facility, program);
    SCOPED_FD map = pin_open(facility, COUNTERS_PIN);
    for (uint32_t key = 0; map >= 0 && key < facility->state->geometry.cpus * METRICS_MAX; key++)
        bpf_map_delete_elem(map, &key);
}
