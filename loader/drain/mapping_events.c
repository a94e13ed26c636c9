#include "loader/drain/mapping_events.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "loader/attach/hotplug.h"
#include "loader/attach/sources.h"
#include "loader/facility/scope.h"

struct mapping_events {
    struct facility *facility;
    struct mappings *mappings;
    struct records *records; /* during a call */
    bool overflowed;
    struct hotplug *hotplug;
    size_t ring_size;
    uint64_t event[(UINT16_MAX + 1) / 8];
    struct perf_event_mmap_page *rings[]; /* by CPU; NULL for an offline CPU */
};

struct mmap2_event {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t address, size, offset;
    uint32_t device[2];
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

/* The mapping keeps the event alive, so no descriptor stays open in the drain's host program. */
static int open_ring(struct mapping_events *events, uint32_t cpu)
{
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    SCOPED_FD fd = (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && hotplug_explains(cpu, errno)) {
        hotplug_not_ready(events->hotplug, cpu);
        return 0;
    }
    if (fd < 0)
        return loader_fail(errno, "cannot follow mappings with perf events: %m");
    void *ring = mmap(NULL, events->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return loader_fail(errno, "cannot map a perf buffer: %m; raise the limit of locked memory");
    events->rings[cpu] = ring;
    return 0;
}

int mapping_events_open(struct mappings *mappings, struct mapping_events **result)
{
    uint32_t cpus = mappings->facility->state->geometry.cpus;
    struct mapping_events *events = *result = calloc(1, sizeof *events + cpus * sizeof(void *));
    if (!events)
        return loader_fail(ENOMEM, "%m");
    events->mappings = mappings;
    events->facility = mappings->facility;
    events->ring_size = mappings->facility->state->geometry.mapping_ring + getpagesize();
    events->hotplug = hotplug_new(cpus);
    int status = events->hotplug ? 0 : loader_fail(ENOMEM, "%m");
    for (uint32_t cpu = 0; cpu < cpus && !status; cpu++)
        status = open_ring(events, cpu);
    return status;
}

void mapping_events_close(struct mapping_events *events)
{
    for (uint32_t cpu = 0; events && cpu < events->facility->state->geometry.cpus; cpu++) {
        if (events->rings[cpu])
            munmap(events->rings[cpu], events->ring_size);
    }
    if (events)
        free(events->hotplug);
    free(events);
}

static void handle(struct mapping_events *events, const struct perf_event_header *header)
{
    const struct mmap2_event *event = (const void *)header;
    const uint64_t *words = (const void *)header, time = words[header->size / 8 - 1];
    if (header->type == PERF_RECORD_LOST) {
        events->facility->state->mte_lost += words[2];
        events->overflowed = true;
    } else if (!event->pid || !scope_has(events->facility, event->pid)) {
        return;
    } else if (header->type == PERF_RECORD_MMAP2) {
        struct file_number file = {makedev(event->device[0], event->device[1]), event->inode};
        struct executable found = {event->pid,    time, event->address, event->size,
                                   event->offset, file, event->path,    false};
        mappings_add(events->mappings, &found, found.pid, time, events->records);
    } else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
        /* The exec tracepoint would not do: it fires after the new program has been mapped. */
        RECORDS_ADD(events->records, nrm2_ids(event->pid, event->tid), NRM2_MAJOR_MTE,
                    NRM2_MTE_EXEC, time, NRM2_VALUES(event->pid));
    }
}

static void read_ring(struct mapping_events *events, struct perf_event_mmap_page *ring)
{
    const uint64_t *data = (const uint64_t *)((char *)ring + ring->data_offset);
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), tail = ring->data_tail;
    uint64_t last_word = events->facility->state->geometry.mapping_ring / 8 - 1;
    while (tail < head) {
        const struct perf_event_header *header = (const void *)&data[tail / 8 & last_word];
        for (uint32_t i = 0; i < header->size / 8u; i++)
            events->event[i] = data[(tail / 8 + i) & last_word];
        tail += header->size;
        __atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
        handle(events, (const void *)events->event);
    }
}

bool mapping_events_read(struct mapping_events *events, struct records *records)
{
    events->records = records;
    events->overflowed = false;
    bool arrivals = hotplug_look(events->hotplug);
    for (uint32_t cpu = 0; cpu < events->facility->state->geometry.cpus; cpu++) {
        struct perf_event_mmap_page *ring = events->rings[cpu];
        bool reopen = arrivals && hotplug_arrived(events->hotplug, cpu);
        if (reopen) {
            events->rings[cpu] = NULL;
            events->facility->state->mte_lost += open_ring(events, cpu) != 0;
        }
        if (ring)
            read_ring(events, ring);
        if (ring && reopen)
            munmap(ring, events->ring_size);
    }
    /* After the rings: a CPU that accepted a ring accepts timers; other CPUs are retried. */
    if (arrivals)
        sources_follow_cpus(events->facility, events->hotplug);
    return !events->overflowed && !arrivals;
}
