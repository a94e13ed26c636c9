#include "loader/markers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/clock.h"
#include "loader/home.h"
#include "loader/links.h"
#include "loader/machine.h"
#include "loader/programs.h"
#include "loader/scope.h"
#include "loader/uprobes.h"

#define LIBRARY "libswtrace.so.1"

/* Returns 1 when it attached just now, 0 when there was no need, or a negative errno. */
static int attach(struct facility *facility, int located, const struct binary_facts *facts)
{
    if (!facts || !facts->probe)
        return 0;
    char name[PIN_NAME_MAX];
    snprintf(name, sizeof name, MARKER_PROGRAM "-%jx-%jx-%" PRIx64, (uintmax_t)facts->device,
             (uintmax_t)facts->inode, facts->probe);
    if (link_exists(facility, name))
        return 0;
    int program = program_open(facility, MARKER_PROGRAM);
    if (program < 0)
        return program;
    int file = executable_open(located);
    int status = link_keep(
        facility, name,
        file < 0 ? -errno : uprobe_attach_trap(program, file, facts->probe, facts->semaphore));
    if (file >= 0)
        close(file);
    close(program);
    if (status)
        return status;
    registry_changed(facility->registry);
    return 1;
}

/* A full list keeps its older entries, so the trace stays flagged. */
void markers_flag_late(struct state *state, const struct executable *copy)
{
    for (uint32_t i = 0; i < state->late_count; i++) {
        if (state->late[i].pid == copy->pid && state->late[i].start == copy->address)
            return;
    }
    if (state->late_count < FACILITY_LATE_MAX) {
        struct facility_late *late = &state->late[state->late_count++];
        *late = (struct facility_late){copy->pid, copy->address, copy->address + copy->size, ""};
        snprintf(late->path, sizeof late->path, "%s", copy->path);
    }
}

void markers_flag_missing(struct state *state, const char *whose)
{
    markers_flag_late(state, &(struct executable){.path = whose});
}

void markers_saw(struct facility *facility, const struct executable *executable, int located,
                 struct binary_facts *facts)
{
    if (!registry_entry(facility)->listening)
        return;
    /* A copy that has the shared file takes the flag back. Without BPF only those are seen. */
    if (facility->shared) {
        if (facts->probe && !facility->polling)
            markers_flag_late(facility->state, executable);
        return;
    }
    /* The library never traps there, so the recorder cannot reach it. */
    if (strstr(executable->path, "/vgpreload_core-"))
        markers_flag_late(
            facility->state,
            &(struct executable){.pid = executable->pid, .path = "a program under valgrind"});
    int status = attach(facility, located, facts);
    if (status > 0)
        facts->attached = clock_now();
    /* The library waits for this in its constructor, and then takes the flag back. */
    if (status < 0 || executable->time < facts->attached)
        markers_flag_late(facility->state, executable);
}

void markers_notice(struct facility *facility, const struct record *notice)
{
    struct state *state = facility->state;
    uint32_t pid = notice->ids >> 32;
    if (record_is(notice, NRM2_MAJOR_BOOK, NOTICE_ASTRAY))
        markers_flag_late(
            state, &(struct executable){.pid = pid, .path = "a program with another SWTRACE_DIR"});
    for (uint32_t i = state->late_count;
         record_is(notice, NRM2_MAJOR_BOOK, NOTICE_STARTED) && i-- > 0;) {
        const struct facility_late *late = &state->late[i];
        if (late->pid == pid && notice->payload[0] >= late->start && notice->payload[0] < late->end)
            state->late[i] = state->late[--state->late_count];
    }
}

/* Takes over the descriptor. */
static int attach_file(struct facility *facility, int located)
{
    if (located < 0)
        return 0;
    int status = attach(facility, located, binaries_look(&facility->binaries, located));
    close(located);
    return status < 0 ? status : 0;
}

static void attach_mapped(const struct executable *executable, void *context)
{
    struct facility *facility = context;
    if (attach_file(facility, executable_locate(executable)))
        markers_flag_late(facility->state, executable);
}

/* The library beside this program or libperfutil, else the one in the folder chosen at build time.
 */
static int locate_installed(void)
{
    char self[PATH_MAX], path[PATH_MAX + 32];
    Dl_info code;
    bool shared = dladdr((void *)locate_installed, &code) && strstr(code.dli_fname, "libperfutil");
    if (realpath(shared ? code.dli_fname : "/proc/self/exe", self)) {
        snprintf(path, sizeof path, "%s/%s" LIBRARY, dirname(self), shared ? "" : "../lib/");
        int fd = open(path, O_PATH | O_CLOEXEC);
        if (fd >= 0)
            return fd;
    }
    return open(SWTRACE_LIBDIR "/" LIBRARY, O_PATH | O_CLOEXEC);
}

int markers_listen(struct facility *facility, const char *program)
{
    struct registry_entry *entry = registry_entry(facility);
    if (facility->state->reached)
        return 0;

    /* First, so that a program that starts from now on waits for the drain. */
    __atomic_store_n(&entry->listening, 1, __ATOMIC_SEQ_CST);
    if (facility->shared)
        return 0;
    int status = attach_file(facility, locate_installed());
    if (status == -EACCES && facility->state->power == POWER_BPF) {
        markers_stop(facility, program);
        snprintf(facility->state->left_out, sizeof facility->state->left_out,
                 "recording without markers, whose probe needs CAP_SYS_ADMIN on this kernel; for "
                 "those, %s",
                 machine_remedy());
        return 0;
    }
    scope_each_executable(facility, attach_mapped, facility);
    facility->state->reached = !status;
    return status;
}

void markers_stop(struct facility *facility, const char *program)
{
    /* A freed facility's entry may be another's by now. */
    struct registry_entry *entry = registry_entry(facility);
    if (entry->facility_id == facility->state->id &&
        __atomic_exchange_n(&entry->listening, 0, __ATOMIC_SEQ_CST))
        registry_changed(facility->registry);
    facility->state->reached = false;
    links_drop(facility, program);
}
