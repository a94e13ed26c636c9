#include "loader/flight/snapshot.h"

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
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loader/files/path.h"
#include "loader/output/saving.h"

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
    series.extension = own ?: dot && dot > series.name ? dot : strchr(series.name, 0);
    memcpy(series.folder, series.path, series.name - series.path);
    return series;
}

/* Not the first free number: the series stays in order when old snapshots are removed. */
static uint64_t highest_number(const struct series *series, const struct invoker *invoker)
{
    size_t stem = series->extension - series->name;
    uint64_t highest = 0;
    struct location location;
    int fd = location_find(&location, invoker, series->folder, true)
                 ? -1
                 : IN_FOLDER(&location,
                             openat(location.folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    location_close(&location);
    SCOPED_DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (strncmp(name, series->name, stem) != 0 || name[stem] != '.' ||
            !isdigit((unsigned char)name[stem + 1]))
            continue;
        char *end;
        uint64_t number = strtoull(name + stem + 1, &end, 10);
        if (starts_with(end, series->extension) && number > highest && number < INT64_MAX)
            highest = number;
    }
    return highest;
}

int snapshot_open(struct outfile *file, const char *output, const struct invoker *invoker)
{
    struct series series = series_of(output);
    uint64_t number = highest_number(&series, invoker);
    int fd = -EEXIST;
    for (int try = 0; fd == -EEXIST && try < NAME_TRIES; try++) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof path, "%.*s.%ju%s", (int)(series.extension - series.path),
                 series.path, (uintmax_t)++number, series.extension);
        fd = outfile_open(file, path, OUTFILE_SNAPSHOT, invoker);
    }
    /* The drain's caller would take ENOENT to mean that the facility is gone. */
    return fd == -ENOENT ? -EIO : fd;
}

int snapshot_check(const char *output, const struct invoker *invoker)
{
    struct stat earlier;
    if (!stat(output, &earlier) && !S_ISREG(earlier.st_mode))
        return loader_fail(EINVAL,
                           "%s is not a regular file, and snapshots are numbered files beside it; "
                           "give -o a name such as x.nrm2",
                           output);
    struct outfile file;
    int fd = snapshot_open(&file, output, invoker);
    if (fd < 0)
        return fd;
    close(fd);
    outfile_remove(&file);
    return 0;
}

/* The log ends where the capture does, as if tracing had been turned off there. */
static void cut_log(struct records *log, uint64_t until)
{
    records_sort(log);
    FOR_EACH_RECORD (record, log) {
        if (record->time > until)
            log->size = (char *)record - log->bytes;
    }
    RECORDS_ADD(log, 0, NRM2_MAJOR_FACT, NRM2_FACT_STATE, until, NRM2_VALUES(NRM2_STATE_OFF));
}

static _Noreturn void write_in_child(struct metadata *metadata, struct capture *capture, int fd,
                                     struct snapshot_result *result)
{
    /* The child does not need the drain's high priority. */
    setpriority(PRIO_PROCESS, 0, 0);
    metadata->state->forgotten = capture->forgotten;
    cut_log(&metadata->log, capture->until);
    window_cut(capture->window, capture->until);
    struct saving saving = {&result->output, .fd = fd};
    saving_add_window(&saving, capture->window, metadata, &capture->facts);
    int status = saving_finish(&saving);
    snprintf(result->error, sizeof result->error, "%s", status ? loader_error() : "");
    result->file = saving.totals;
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
    struct metadata metadata;
    int fd = metadata_take(facility, &capture->log, &metadata)
                 ?: snapshot_open(&result->output, state->output_path, &state->settings.invoker);
    int status = fd < 0 ? fd : 0;
    if (!status) {
        result->status = -ECANCELED;
        *snapshot = (struct snapshot){fork_deaf(), result};
        if (!snapshot->writer)
            write_in_child(&metadata, capture, fd, result);
        if (snapshot->writer < 0) {
            status = loader_fail(errno, "cannot start writing %s: %m", result->output.path);
            outfile_remove(&result->output);
        }
        close(fd);
    }
    if (status)
        munmap(result, sizeof *result);
    metadata_free(&metadata);
    return status;
}

bool snapshot_reap(struct snapshot *snapshot, bool wait, struct snapshot_result *result)
{
    if (!TEMP_FAILURE_RETRY(waitpid(snapshot->writer, NULL, wait ? 0 : WNOHANG)))
        return false;
    *result = *snapshot->result;
    munmap(snapshot->result, sizeof *result);
    if (result->status && !*result->error)
        snprintf(result->error, sizeof result->error,
                 "the process that wrote %.800s was killed; that file has what it wrote",
                 result->output.writing);
    return true;
}
