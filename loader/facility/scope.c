#include "loader/facility/scope.h"

#include <errno.h>
#include <unistd.h>

#include "names/keymap.h"

static void set_bit(uint64_t *bits, uint32_t id)
{
    uint64_t *word = &bits[id % TASK_IDS / 64];
    __atomic_fetch_or(word, 1ull << id % 64, __ATOMIC_RELAXED);
}

bool scope_has(const struct facility *facility, uint32_t pid)
{
    const struct gate *gate = facility->gate;
    return gate->whole_machine || READ_ONCE(gate->in_scope[pid % TASK_IDS / 64]) >> pid % 64 & 1;
}

static int64_t parent_of(pid_t pid)
{
    return read_number("\nPPid:", "/proc/%d/status", pid);
}

static int find_process(pid_t *id)
{
    int64_t process = read_number("\nTgid:", "/proc/%d/status", *id);
    if (process <= 0)
        return loader_fail(ESRCH, "there is no process %d", *id);
    *id = (pid_t)process;
    return 0;
}

int scope_check(struct facility_settings *settings)
{
    int status = find_process(&settings->pid);
    uint32_t given = settings->more_pid_count;
    settings->more_pid_count = 0;
    for (uint32_t i = 0; !status && i < given; i++) {
        pid_t pid = settings->more_pids[i];
        if (!(status = find_process(&pid)))
            scope_add_root(settings, pid);
    }
    return status;
}

bool scope_add_root(struct facility_settings *settings, pid_t pid)
{
    if (!settings->pid)
        settings->pid = pid;
    bool known = pid == settings->pid;
    for (uint32_t i = 0; i < settings->more_pid_count; i++)
        known |= pid == settings->more_pids[i];
    if (!known && settings->more_pid_count == FACILITY_MORE_PIDS)
        return false;
    if (!known)
        settings->more_pids[settings->more_pid_count++] = pid;
    return true;
}

int scope_seed(struct facility *facility)
{
    const struct facility_settings *settings = &facility->state->settings;
    struct gate *gate = facility->gate;
    gate->whole_machine = settings->whole_machine;
    if (settings->whole_machine)
        return 0;
    if (!settings->pid) {
        gate->adopter = getpid();
        return 0;
    }

    set_bit(gate->in_scope, settings->pid);
    for (uint32_t i = 0; i < settings->more_pid_count; i++)
        set_bit(gate->in_scope, settings->more_pids[i]);
    /* A child can have a lower ID than its parent, or be born before its parent is found. */
    for (bool grown = true; grown;) {
        SCOPED_DIR *processes = opendir("/proc");
        if (!processes)
            return loader_fail(errno, "cannot read /proc: %m");
        grown = false;
        for (pid_t pid; (pid = next_id(processes));) {
            if (scope_has(facility, pid) ||
                (facility->state->traits.has_recorder && pid == getpid()))
                continue;
            int64_t parent = parent_of(pid);
            if (parent > 0 && scope_has(facility, parent)) {
                set_bit(gate->in_scope, pid);
                grown = true;
            }
        }
    }
    return 0;
}

void scope_describe_tasks(const struct facility *facility, pid_t pid, pid_t parent,
                          struct records *records)
{
    char name[64];
    SCOPED_DIR *threads = opendir(PATH_OF("/proc/%d/task", pid));
    for (pid_t tid; (tid = next_id(threads));) {
        if (read_text(name, sizeof name, "/proc/%d/task/%d/comm", pid, tid)) {
            records_add_task(records, nrm2_ids(pid, tid), facility->state->created,
                             tid == pid ? parent : pid, bytes_of(name));
            set_bit(facility->gate->named, tid);
        }
    }
}

struct family_walk {
    const struct facility *facility;
    struct keymap visited;
    void (*visit)(pid_t pid, pid_t parent, void *context);
    void *context;
};

static void visit_line(struct family_walk *walk, pid_t pid) // NOLINT(misc-no-recursion)
{
    if (!pid || !scope_has(walk->facility, pid) || keymap_get(&walk->visited, pid, 0))
        return;
    int64_t parent = parent_of(pid);
    if (parent < 0)
        return;
    if (keymap_put(&walk->visited, pid, 0, walk))
        visit_line(walk, (pid_t)parent);
    walk->visit(pid, (pid_t)parent, walk->context);
}

void scope_each_process(const struct facility *facility,
                        void (*visit)(pid_t pid, pid_t parent, void *context), void *context)
{
    struct family_walk walk = {facility, .visit = visit, context};
    SCOPED_DIR *processes = opendir("/proc");
    for (pid_t pid; (pid = next_id(processes));)
        visit_line(&walk, pid);
    keymap_free(&walk.visited, NULL);
}

void scope_each_executable(const struct facility *facility,
                           void (*visit)(const struct executable *, void *), void *context)
{
    SCOPED_DIR *processes = opendir("/proc");
    for (pid_t pid; (pid = next_id(processes));) {
        if (scope_has(facility, pid))
            each_executable(pid, visit, context);
    }
}
