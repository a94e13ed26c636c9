#include "loader/rootless/polling.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/rootless/foreigners.h"
#include "loader/rootless/unrecorded.h"

/* Each kind of poll waits this many times its own duration before it runs again. */
#define THRIFT 300
#define NAMES_NS (20 * NS_PER_MS)
#define UNRECORDED_NS (100 * NS_PER_MS)
#define NAME_SIZE 17
/* Thrift alone would let ended tasks pile up, since each lengthens the look and so the wait. */
#define SPARE_TASKS 256

struct task {
    uint32_t tid;
    pid_t seen_as; /* as for a member */
    char name[NAME_SIZE];
};

struct member {
    struct member *next;
    uint32_t pid;   /* in the trace */
    pid_t seen_as;  /* the PID in /proc, which differs in another PID namespace; 0 if unknown */
    int64_t code;   /* the size of its executable mappings */
    uint64_t since; /* a mapping that is found now may be this old */
    struct shared_map *mappings; /* keyed by a hash of each mapping that the trace has */
    struct task *tasks;          /* the first is the process itself */
    size_t task_count;
};

struct polling {
    struct facility *facility;
    struct mappings *mappings;
    struct member *members;
    struct unrecorded unrecorded;
    uint64_t code_due, names_due, unrecorded_due;
    size_t known, newcomers; /* tasks at the last forced poll, and new tasks since */
};

struct polling *polling_new(struct mappings *mappings)
{
    struct polling *polling = calloc(1, sizeof *polling);
    if (polling)
        *polling = (struct polling){.facility = mappings->facility, .mappings = mappings};
    return polling;
}

static void drop(struct member **at)
{
    struct member *member = *at;
    *at = member->next;
    shared_map_free(member->mappings);
    free(member->tasks);
    free(member);
}

void polling_free(struct polling *polling)
{
    while (polling && polling->members)
        drop(&polling->members);
    free(polling);
}

static struct member *find(const struct polling *polling, uint32_t pid)
{
    struct member *member = polling->members;
    while (member && member->pid != pid)
        member = member->next;
    return member;
}

static void set_name(struct member *member, struct task *task, const char *name, uint64_t time,
                     struct records *records)
{
    if (!strcmp(task->name, name))
        return;
    snprintf(task->name, sizeof task->name, "%s", name);
    RECORDS_ADD(records, nrm2_ids(member->pid, task->tid), NRM2_MAJOR_MTE, NRM2_MTE_NAME, time,
                NRM2_VALUES(task->tid), NRM2_BUFFERS(bytes_of(name)));
}

/* False when the task has ended, or /proc has not shown it yet. */
static bool look_at_name(struct member *member, struct task *task, uint64_t time,
                         struct records *records)
{
    char name[NAME_SIZE];
    if (!read_text(name, sizeof name, "/proc/%d/task/%d/comm", member->seen_as, task->seen_as))
        return false;
    set_name(member, task, name, time, records);
    return true;
}

/* Finds out what /proc calls the threads of a process in another PID namespace. */
static void find_foreign_threads(struct member *member)
{
    struct task *first = member->tasks, *end = first + member->task_count;
    while (first < end && first->seen_as)
        first++;
    SCOPED_DIR *threads = first < end ? opendir(PATH_OF("/proc/%d/task", member->seen_as)) : NULL;
    for (pid_t found; (found = next_id(threads));) {
        uint32_t own = innermost_id(found);
        for (struct task *task = first; task < end; task++)
            task->seen_as = task->tid % TASK_IDS == own ? found : task->seen_as;
    }
}

static void look_at_names(struct member *member, struct records *records)
{
    /* A listing can pass over a thread while another ends. */
    for (int try = 0; try < 2; try++)
        find_foreign_threads(member);
    for (size_t i = member->task_count; i-- > 0;) {
        struct task *task = &member->tasks[i];
        if (!look_at_name(member, task, clock_now(), records) && i) {
            records_add_event(records, nrm2_ids(member->pid, task->tid), NRM2_MTE_EXIT,
                              clock_now());
            *task = member->tasks[--member->task_count];
        }
    }
}

struct scan {
    struct polling *polling;
    struct member *member;
    struct records *records;
    struct shared_map *found;
};

static void see_mapping(const struct executable *executable, void *context)
{
    struct scan *scan = context;
    const struct member *member = scan->member;
    uint64_t hash = lane_hash(lane_hash(executable->address ^ executable->offset << 24) ^
                              lane_hash(executable->file.inode) ^ executable->size);
    shared_map_put(&scan->found, hash, 0, NULL);
    if (!shared_map_get(member->mappings, hash))
        mappings_add(scan->polling->mappings, executable, member->pid, member->since,
                     scan->records);
}

/* False when the process has ended. Reads `status` first, since `maps` takes the mmap lock. */
static bool look_at_code(struct polling *polling, struct member *member, struct records *records)
{
    uint64_t now = clock_now();
    char status[4096];
    if (!read_text(status, sizeof status, "/proc/%d/status", live_thread(member->seen_as)))
        return false;
    const char *libraries = strstr(status, "\nVmLib:");
    int64_t code = libraries ? strtoll(libraries + strlen("\nVmLib:"), NULL, 10) : 0;
    if (code != member->code) {
        struct scan scan = {polling, member, .records = records};
        each_executable(member->seen_as, see_mapping, &scan);
        shared_map_free(member->mappings);
        member->mappings = scan.found;
    }
    member->code = code;
    member->since = now;
    return true;
}

static struct task new_task(uint32_t tid)
{
    return (struct task){tid, tid < TASK_IDS ? (pid_t)tid : 0, ""};
}

static struct task *add_task(struct polling *polling, struct member *member, uint32_t tid)
{
    polling->newcomers++;
    return ARRAY_ADD(member->tasks, member->task_count, new_task(tid))
               ? &member->tasks[member->task_count - 1]
               : NULL;
}

static struct member *admit(struct polling *polling, uint32_t pid, uint64_t time,
                            const struct hello *hello, struct records *records)
{
    struct member *member = calloc(1, sizeof *member);
    if (!member || !add_task(polling, member, pid)) {
        free(member);
        records->dropped++;
        return NULL;
    }
    member->pid = pid;
    member->since = time;
    member->next = polling->members;
    polling->members = member;
    records_add_task(records, nrm2_ids(pid, pid), time, hello->maker, (struct nrm2_bytes){0});
    const struct member *maker = hello->forked ? find(polling, hello->maker) : NULL;
    if (maker) {
        set_name(member, member->tasks, maker->tasks->name, time, records);
        member->mappings = shared_map_copy(maker->mappings);
    }
    if (!hello->forked)
        records_add_event(records, nrm2_ids(pid, pid), NRM2_MTE_EXEC, time);
    return member;
}

/* After an exec or a reused PID, the new sites and mappings simply replace the old. */
void polling_process(struct polling *polling, uint32_t pid, uint64_t time,
                     const struct hello *hello, struct records *records)
{
    struct member *member =
        polling && pid ? find(polling, pid) ?: admit(polling, pid, time, hello, records) : NULL;
    if (!member)
        return;
    member->seen_as =
        pid < TASK_IDS ? (pid_t)pid : foreigner_find(polling->facility, pid, hello->claimed);
    member->tasks->seen_as = member->seen_as;
    member->code = -1;
    member->since = MIN(time, member->since);
    look_at_name(member, member->tasks, time, records);
    look_at_code(polling, member, records);
    look_at_names(member, records);
}

void polling_thread(struct polling *polling, uint64_t ids, uint64_t time, struct records *records)
{
    struct member *member = polling ? find(polling, ids >> 32) : NULL;
    if (!member)
        return;
    records_add_task(records, ids, time, member->pid, (struct nrm2_bytes){0});
    struct task *task = member->tasks + 1, *end = member->tasks + member->task_count;
    while (task < end && task->tid != (uint32_t)ids)
        task++;
    if (task == end && !(task = add_task(polling, member, ids)))
        return;
    *task = new_task(ids);
    if (!look_at_name(member, task, time, records))
        set_name(member, task, member->tasks->name, time, records);
}

static void say_ended(const struct member *member, struct records *records)
{
    uint64_t now = clock_now();
    for (size_t i = member->task_count; i-- > 0;)
        records_add_event(records, nrm2_ids(member->pid, member->tasks[i].tid), NRM2_MTE_EXIT, now);
    records_add_event(records, nrm2_ids(member->pid, member->pid), NRM2_MTE_EXIT | NRM2_MINOR_EXIT,
                      now);
}

/* When the poll that began at `start` is next due. Time spent off the CPU does not count. */
static uint64_t next_due(uint64_t start, uint64_t least)
{
    return clock_now() + least + THRIFT * (clock_thread_time() - start);
}

void polling_round(struct polling *polling, struct records *records)
{
    if (!polling)
        return;
    uint64_t now = clock_now();
    bool crowded = polling->newcomers > polling->known + SPARE_TASKS;
    if (crowded || now >= polling->code_due) {
        uint64_t start = clock_thread_time();
        for (struct member **at = &polling->members; *at;) {
            /* A process that /proc does not show is kept a while, so its hooks keep their sites. */
            if (look_at_code(polling, *at, records) ||
                (!(*at)->seen_as && now - (*at)->since < 60 * NS_PER_SECOND)) {
                at = &(*at)->next;
            } else {
                say_ended(*at, records);
                drop(at);
            }
        }
        polling->code_due = next_due(start, 0);
    }
    if (crowded || now >= polling->names_due) {
        uint64_t start = clock_thread_time();
        size_t known = 0;
        for (struct member *member = polling->members; member; member = member->next) {
            look_at_names(member, records);
            known += member->task_count;
        }
        if (crowded) {
            polling->known = known;
            polling->newcomers = 0;
        }
        polling->names_due = next_due(start, NAMES_NS);
    }
    if (now >= polling->unrecorded_due) {
        uint64_t start = clock_thread_time();
        unrecorded_look(&polling->unrecorded, polling->facility);
        polling->unrecorded_due = next_due(start, UNRECORDED_NS);
    }
}
