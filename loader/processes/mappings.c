#include "loader/processes/mappings.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "loader/attach/hotplug.h"
#include "loader/attach/markers.h"
#include "loader/attach/sources.h"
#include "loader/facility/scope.h"
#include "loader/metadata/names.h"
#include "loader/probes/probes.h"
#include "loader/processes/binary_cache.h"
#include "loader/processes/mapped_file.h"
#include "loader/processes/moved_code.h"

#define RING_BYTES (512 << 10) /* a thousand program starts */
#define KERNEL_START 0xFFFF000000000000ull

struct mappings {
    struct facility *facility;
    struct binary_cache *cache;
    struct records *records; /* during a call */
    uint32_t scan_pid;       /* when not 0, what the trace calls their process */
    uint64_t scan_time;      /* when not 0, the time of every mapping found */
    bool overflowed;
    struct hotplug *hotplug;
    size_t ring_size;
    uint64_t event[(UINT16_MAX + 1) / 8];
    struct perf_event_mmap_page *rings[]; /* by CPU; NULL for an offline one */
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

/* The mapping keeps the event alive, so no descriptor stays open in a program that hosts the drain.
 */
static int open_ring(struct mappings *mappings, uint32_t cpu)
{
    if (mappings->facility->state->power == POWER_NONE)
        return 0;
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
    int fd = (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && errno == ENODEV) {
        hotplug_not_ready(mappings->hotplug, cpu);
        return 0;
    }
    if (fd < 0)
        return loader_fail(errno, "cannot follow mappings with perf events: %m");
    void *ring = mmap(NULL, mappings->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int code = errno;
    close(fd);
    if (ring == MAP_FAILED)
        return loader_fail(code, "cannot map a perf buffer: %m; raise the limit of locked memory");
    mappings->rings[cpu] = ring;
    return 0;
}

int mappings_open(struct facility *facility, struct mappings **result)
{
    uint32_t cpus = facility->state->geometry.cpus;
    struct mappings *mappings = *result = calloc(1, sizeof *mappings + cpus * sizeof(void *));
    if (!mappings)
        return loader_fail(ENOMEM, "%m");
    mappings->facility = facility;
    mappings->ring_size = RING_BYTES + getpagesize();
    mappings->hotplug = hotplug_new(cpus);
    mappings->cache = binary_cache_new(facility->folder);
    int status = mappings->cache && mappings->hotplug ? 0 : loader_fail(ENOMEM, "%m");
    for (uint32_t cpu = 0; cpu < cpus && !status; cpu++)
        status = open_ring(mappings, cpu);
    return status;
}

void mappings_close(struct mappings *mappings)
{
    for (uint32_t cpu = 0; mappings && cpu < mappings->facility->state->geometry.cpus; cpu++) {
        if (mappings->rings[cpu])
            munmap(mappings->rings[cpu], mappings->ring_size);
    }
    if (mappings) {
        binary_cache_free(mappings->cache);
        free(mappings->hotplug);
    }
    free(mappings);
}

/* Names in brackets, such as [vdso], count as files. */
static bool is_anonymous(const struct executable *found)
{
    return found->pid && !found->file.inode && found->path[0] != '[';
}

/* `located` is its file, or -1; `facts` are those of a binary, or NULL. */
static void describe(struct mappings *mappings, const struct executable *found, int located,
                     const struct binary_facts *facts)
{
    struct cached_binary *cached = NULL;
    if (facts)
        cached = binary_cache_add(mappings->cache, located, facts, found->path);
    else if (!strcmp(found->path, "[vdso]") && found->address > UINT32_MAX)
        cached = binary_cache_add_vdso(mappings->cache);
    if (facts && cached)
        cached_binary_set_process(cached, found->pid);

    struct file_id id = {.fingerprint = found->file.inode ? NRM2_FINGERPRINT_UNKNOWN : 0};
    id = facts ? facts->id : id;
    uint32_t pid = mappings->scan_pid ? mappings->scan_pid : found->pid;
    uint64_t ids = nrm2_ids(pid, pid),
             time = mappings->scan_time ? mappings->scan_time : found->time;
    records_add(mappings->records, ids,
                &(struct nrm2_new_hook){
                    NRM2_MAJOR_BOOK, NOTICE_MAPPING, time,
                    NRM2_VALUES(found->address, found->size, found->offset, (uintptr_t)cached)});
    if (is_anonymous(found) && !mappings->facility->state->settings.anonymous)
        return;
    records_add(mappings->records, ids,
                &(struct nrm2_new_hook){
                    NRM2_MAJOR_MTE, NRM2_MTE_MAPPING, time,
                    NRM2_VALUES(pid, found->size, 0, 0, found->address),
                    NRM2_BUFFERS({found->path, is_anonymous(found) ? 0 : strlen(found->path)})});
    struct nrm2_new_hook file = {
        NRM2_MAJOR_MTE, NRM2_MTE_MAPPING_FILE, time,
        NRM2_VALUES(found->address, found->file.inode ? found->offset : 0, id.fingerprint),
        NRM2_BUFFERS({id.build_id, id.build_id_size})};
    file.value_count -= !id.fingerprint;
    records_add(mappings->records, ids, &file);
}

/* NULL unless it is an ELF file. */
static const struct binary_facts *binary_behind(struct facility *facility, int located)
{
    const struct binary_facts *facts =
        located < 0 ? NULL : binaries_look(&facility->binaries, located);
    return facts && facts->id.fingerprint != NRM2_FINGERPRINT_UNKNOWN ? facts : NULL;
}

/* Uprobes belong to files, so none fires in a copy of a file's code. */
static bool add_moved_code(struct mappings *mappings, const struct executable *found)
{
    struct facility *facility = mappings->facility;
    struct executable original;
    char path[PATH_MAX];
    int located = moved_code_locate(facility, found, &original, path);
    const struct binary_facts *facts = binary_behind(facility, located);
    if (facts) {
        bool traps = registry_entry(facility)->listening && !facility->shared && facts->probe &&
                     facts->probe - original.offset < original.size;
        describe(mappings, &original, located, facts);
        if (traps || probes_lie_in(facility->probes, located, original.offset, original.size))
            markers_flag_missing(facility->state, "code that a program has moved to huge pages");
    }
    if (located >= 0)
        close(located);
    return facts;
}

static void add(const struct executable *found, void *context)
{
    struct mappings *mappings = context;
    struct facility *facility = mappings->facility;
    int located = mapped_file_locate(facility, found);
    if (binary_behind(facility, located)) {
        markers_saw(facility, found, located);
        probes_saw(facility->probes, found, located, mappings->records);
    }
    const struct binary_facts *facts = binary_behind(facility, located);
    if (facts || !add_moved_code(mappings, found)) {
        if (is_anonymous(found) || !strncmp(found->path, "/memfd:", strlen("/memfd:")))
            names_saw_jit(facility, found->pid);
        describe(mappings, found, located, facts);
    }
    if (located >= 0)
        close(located);
}

void mappings_add(struct mappings *mappings, const struct executable *found, uint32_t pid,
                  uint64_t time, struct records *records)
{
    mappings->records = records;
    mappings->scan_pid = pid;
    mappings->scan_time = time;
    add(found, mappings);
    mappings->scan_time = mappings->scan_pid = 0;
}

void mappings_scan(struct mappings *mappings, struct records *records)
{
    struct state *state = mappings->facility->state;
    mappings->records = records;
    mappings->scan_time = state->scanned ? 0 : state->created;
    if (!state->scanned) {
        scope_describe_tasks(mappings->facility, records);
        add(&(struct executable){.address = KERNEL_START, .size = ~KERNEL_START, .path = "vmlinux"},
            mappings);
    }
    scope_each_executable(mappings->facility, add, mappings);

    mappings->scan_time = 0;
    state->scanned = true;
}

static void handle(struct mappings *mappings, const struct perf_event_header *header)
{
    const struct mmap2_event *event = (const void *)header;
    const uint64_t *words = (const void *)header, time = words[header->size / 8 - 1];
    if (header->type == PERF_RECORD_LOST) {
        mappings->facility->state->mte_lost += words[2];
        mappings->overflowed = true;
    } else if (!event->pid || !scope_has(mappings->facility, event->pid)) {
        return;
    } else if (header->type == PERF_RECORD_MMAP2) {
        struct file_number file = {makedev(event->device[0], event->device[1]), event->inode};
        add(&(struct executable){event->pid, time, event->address, event->size, event->offset, file,
                                 event->path, false},
            mappings);
    } else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
        /* The exec tracepoint would not do: it fires after the new program has been mapped. */
        records_add(
            mappings->records, nrm2_ids(event->pid, event->tid),
            &(struct nrm2_new_hook){NRM2_MAJOR_MTE, NRM2_MTE_EXEC, time, NRM2_VALUES(event->pid)});
    }
}

static void read_ring(struct mappings *mappings, struct perf_event_mmap_page *ring)
{
    const uint64_t *data = (const uint64_t *)((char *)ring + ring->data_offset);
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), tail = ring->data_tail;
    while (tail < head) {
        const struct perf_event_header *header = (const void *)&data[tail % RING_BYTES / 8];
        for (uint32_t i = 0; i < header->size / 8u; i++)
            mappings->event[i] = data[(tail / 8 + i) % (RING_BYTES / 8)];
        tail += header->size;
        __atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
        handle(mappings, (const void *)mappings->event);
    }
}

void mappings_read(struct mappings *mappings, struct records *records)
{
    mappings->records = records;
    bool arrivals = hotplug_look(mappings->hotplug);
    for (uint32_t cpu = 0; cpu < mappings->facility->state->geometry.cpus; cpu++) {
        struct perf_event_mmap_page *ring = mappings->rings[cpu];
        bool reopen = arrivals && hotplug_arrived(mappings->hotplug, cpu);
        if (reopen) {
            mappings->rings[cpu] = NULL;
            mappings->facility->state->mte_lost += open_ring(mappings, cpu) != 0;
        }
        if (ring)
            read_ring(mappings, ring);
        if (ring && reopen)
            munmap(ring, mappings->ring_size);
    }
    /* After the rings: a CPU that accepted one accepts these, and any other will arrive again. */
    if (arrivals)
        sources_follow_cpus(mappings->facility, mappings->hotplug);
    if (mappings->overflowed || arrivals)
        mappings_scan(mappings, records);
    mappings->overflowed = false;
}
