#include "loader/snapshot.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loader/spool.h"

#define UNFINISHED ".partial"
#define NAME_TRIES 100

/* x.nrm2 gives x.1.nrm2, and a name without an extension x.1. */
struct series {
    const char *path, *name, *extension; /* the last two point into the first */
    char folder[PATH_MAX];
};

static struct series series_of(const char *output)
{
    struct series series = {.path = output};
    series.name = strrchr(series.path, '/') + 1;
    const char *dot = strrchr(series.name, '.'), *own = strstr(series.name, ".nrm2.");
    series.extension = own ? own : dot && dot > series.name ? dot : strchr(series.name, 0);
    memcpy(series.folder, series.path, series.name - series.path);
    return series;
}

/* Not the first free number: the series stays in order when old snapshots are removed. */
static uint64_t highest_number(const struct series *series)
{
    size_t stem = series->extension - series->name;
    uint64_t highest = 0;
    DIR *folder = opendir(series->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (strncmp(name, series->name, stem) != 0 || name[stem] != '.' ||
            !isdigit((unsigned char)name[stem + 1]))
            continue;
        char *end;
        uint64_t number = strtoull(name + stem + 1, &end, 10);
        if (!strncmp(end, series->extension, strlen(series->extension)) && number > highest &&
            number < INT64_MAX)
            highest = number;
    }
    if (folder)
        closedir(folder);
    return highest;
}

static char *unfinished_name(const char *path, char unfinished[PATH_MAX + 64])
{
    snprintf(unfinished, PATH_MAX + 64, "%s" UNFINISHED, path);
    return unfinished;
}

/* Whoever has created NAME.partial owns NAME, also among several recorders. It never fails with
 * ENOENT, which from a round of the drain means that the facility is gone. */
static int claim_name(const char *output, char path[PATH_MAX + 32])
{
    struct series series = series_of(output);
    char unfinished[PATH_MAX + 64];
    uint64_t number = highest_number(&series);
    for (int try = 0; try < NAME_TRIES; try++) {
        snprintf(path, PATH_MAX + 32, "%.*s.%ju%s", (int)(series.extension - series.path),
                 series.path, (uintmax_t)++number, series.extension);
        int fd = open(unfinished_name(path, unfinished), O_WRONLY | O_CREAT | O_EXCL, 0666);
        if (fd < 0 && errno != EEXIST)
            return loader_fail(EIO, "cannot write %s: %s", path, strerror(errno));
        if (fd < 0)
            continue;
        close(fd);
        if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW))
            return 0;
        unlink(unfinished);
    }
    return loader_fail(EEXIST, "cannot write %s: %m", path);
}

int snapshot_next_name(const char *output, char path[PATH_MAX + 32])
{
    if (!*series_of(output).name)
        return loader_fail(EISDIR, "cannot write %s: %m", output);
    int status = claim_name(output, path);
    if (!status)
        unlink(unfinished_name(path, (char[PATH_MAX + 64]){0}));
    return status;
}

int snapshot_check(const struct facility *facility)
{
    return snapshot_next_name(facility->state->output_path, (char[PATH_MAX + 32]){0});
}

/* Copies of what the writer reads of the facility, whose mappings a child does not inherit. */
struct frozen {
    struct state *state;
    struct lane *lanes;
    struct direct *direct; /* without the slots */
    struct gate *gate;     /* without the bits of tasks */
};

static void *duplicate(const void *source, size_t size)
{
    void *copy = source ? malloc(size) : NULL;
    return copy ? memcpy(copy, source, size) : NULL;
}

/* Turns the writer's handle into one of a facility that was turned off as the capture ended. */
static int freeze(struct facility *facility, struct frozen frozen, struct capture *capture)
{
    struct records log = {0};
    FOR_EACH_RECORD (record, &capture->log) {
        if (record->time <= capture->until)
            records_copy(&log, record->ids, &record->word, record->time);
    }
    records_add(&log, 0,
                &(struct nrm2_new_hook){NRM2_MAJOR_FACT, NRM2_FACT_STATE, capture->until,
                                        NRM2_VALUES(NRM2_STATE_OFF)});
    window_cut(capture->window, capture->until);

    struct state *state = facility->state = frozen.state;
    state->tracing = NRM2_STATE_OFF;
    state->geometry.sections[LANE_MTE] = state->geometry.sections[LANE_RAW] = 0;
    state->forgotten = capture->forgotten;
    state->mte_size = log.size;
    state->mte_rewrites++;
    facility->lanes = frozen.lanes;
    facility->direct = frozen.direct;
    facility->gate = frozen.gate;
    facility->drain = NULL;
    facility->shared = NULL;
    facility->window = capture->window;
    facility->own_facts = capture->facts;
    facility->mte_fd = memfd_create("swtrace snapshot", MFD_CLOEXEC);
    bool done = !log.dropped && !capture->log.dropped && facility->mte_fd >= 0 &&
                write(facility->mte_fd, log.bytes, log.size) == (ssize_t)log.size;
    records_free(&log);
    return done ? 0 : loader_fail(ENOMEM, "cannot copy the names for a snapshot: %m");
}

static _Noreturn void write_in_child(struct facility *facility, struct frozen frozen,
                                     struct capture *capture, struct snapshot_result *result)
{
    /* Unlike the drain, it is in no hurry. */
    setpriority(PRIO_PROCESS, 0, 0);
    char unfinished[PATH_MAX + 64];
    unfinished_name(result->path, unfinished);
    int status = freeze(facility, frozen, capture);
    if (!status)
        status = spool_snapshot(facility, unfinished);
    if (!status && rename(unfinished, result->path))
        status = loader_fail(errno, "cannot rename %s to %s: %m", unfinished, result->path);
    snprintf(result->error, sizeof result->error, "%s", status ? loader_error() : "");
    result->file = facility->saved;
    result->status = status;
    _exit(0);
}

/* Ctrl-C reaches the whole group, and must not cost a snapshot. */
static pid_t fork_deaf(void)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (child)
        sigprocmask(SIG_SETMASK, &before, NULL);
    return child;
}

int snapshot_start(struct snapshot *snapshot, struct facility *facility, struct capture *capture)
{
    const struct state *state = facility->state;
    struct snapshot_result *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED)
        return loader_fail(errno, "cannot start a snapshot: %m");
    size_t lanes = stream_index(state, LANE_KINDS, 0);
    struct frozen frozen = {duplicate(state, sizeof *state + lanes * sizeof *state->streams),
                            duplicate(facility->lanes, lanes * sizeof *facility->lanes),
                            duplicate(facility->direct, direct_slots_offset(state->geometry.cpus)),
                            duplicate(facility->gate, offsetof(struct gate, in_scope))};
    bool copied =
        frozen.state && frozen.lanes && frozen.gate && (frozen.direct || !facility->direct);
    int status = claim_name(state->output_path, result->path);
    if (!status) {
        result->status = -ECANCELED;
        *snapshot = (struct snapshot){copied ? fork_deaf() : -1, result};
        if (copied && !snapshot->writer)
            write_in_child(facility, frozen, capture, result);
        if (snapshot->writer < 0) {
            status = loader_fail(errno, "cannot start writing %s: %m", result->path);
            unlink(unfinished_name(result->path, (char[PATH_MAX + 64]){0}));
        }
    }
    if (status)
        munmap(result, sizeof *result);
    free(frozen.state);
    free(frozen.lanes);
    free(frozen.direct);
    free(frozen.gate);
    return status;
}

bool snapshot_reap(struct snapshot *snapshot, bool wait, struct snapshot_result *result)
{
    pid_t ended;
    while ((ended = waitpid(snapshot->writer, NULL, wait ? 0 : WNOHANG)) < 0 && errno == EINTR)
        continue;
    if (!ended)
        return false;
    *result = *snapshot->result;
    munmap(snapshot->result, sizeof *result);
    if (result->status && !*result->error)
        snprintf(result->error, sizeof result->error,
                 "the process that wrote %.800s was killed; what it wrote is in the " UNFINISHED
                 " file",
                 result->path);
    return true;
}
