#include "loader/rootless/unrecorded.h"

#include <stdio.h>
#include <stdlib.h>

#include "elf/maps.h"
#include "loader/attach/markers.h"
#include "loader/processes/mapped_file.h"
#include "loader/rootless/shared.h"

#define DEEPEST 64

struct look {
    struct facility *facility;
    const struct unrecorded *before;
    struct unrecorded found;
};

static bool has_markers(struct facility *facility, const struct executable *executable)
{
    SCOPED_FD located = mapped_file_locate(facility, executable);
    const struct binary_facts *facts =
        located < 0 ? NULL : binaries_look(&facility->binaries, located);
    return facts && facts->probe;
}

static void suspect(struct look *look, const struct executable *copy)
{
    for (size_t i = 0; i < look->before->count; i++) {
        if (look->before->suspects[i] == (pid_t)copy->pid)
            markers_flag_late(look->facility->state, copy);
    }
    if (look->found.count < UNRECORDED_MAX)
        look->found.suspects[look->found.count++] = (pid_t)copy->pid;
}

static void look_at(struct look *look, pid_t pid)
{
    struct maps maps;
    if (read_maps(pid, &maps))
        return;
    const struct maps_entry *entry, *end = maps.entries + maps.count;
    bool joined = shared_is_mapped(look->facility, &maps);
    for (entry = maps.entries; entry < end && !joined; entry++) {
        struct executable copy = executable_of(pid, 0, entry);
        if (entry->executable && has_markers(look->facility, &copy))
            suspect(look, &copy);
    }
    maps_free(&maps);
}

static void walk(struct look *look, pid_t pid, int depth) // NOLINT(misc-no-recursion)
{
    char path[64], *word = NULL;
    size_t room = 0;
    look_at(look, pid);
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    SCOPED_DIR *threads = depth < DEEPEST ? opendir(path) : NULL;
    for (pid_t tid; (tid = next_id(threads));) {
        snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, tid);
        FILE *children = fopen(path, "re");
        while (children && getdelim(&word, &room, ' ', children) > 0)
            walk(look, (pid_t)strtol(word, NULL, 10), depth + 1);
        if (children)
            fclose(children);
    }
    free(word);
}

void unrecorded_look(struct unrecorded *unrecorded, struct facility *facility)
{
    struct look look = {facility, .before = unrecorded};
    if (facility->state->settings.pid && facility->state->tracing != NRM2_STATE_OFF)
        walk(&look, facility->state->settings.pid, 0);
    *unrecorded = look.found;
}
