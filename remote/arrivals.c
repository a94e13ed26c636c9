#include "remote/arrivals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/common/error.h"
#include "loader/files/path.h"
#include "loader/flight/snapshot.h"
#include "remote/wire.h"

static bool open_file(struct arrivals *arrivals)
{
    /* The series here goes on from its own last number, whatever the target's is. */
    int fd =
        arrivals->number
            ? snapshot_open(&arrivals->file, arrivals->output, invoker_of_process())
            : outfile_open(&arrivals->file, arrivals->output, OUTFILE_TRACE, invoker_of_process());
    output_open(&arrivals->out, fd < 0 ? -1 : fd);
    arrivals->size = 0;
    return fd >= 0;
}

/* As the user would write it: without the current folder. */
static const char *name_of(const struct arrivals *arrivals)
{
    const char *path = arrivals->file.writing;
    char current[PATH_MAX];
    size_t length = getcwd(current, sizeof current) ? strlen(current) : 0;
    if (length && !strncmp(path, current, length) && path[length] == '/')
        return path + length + 1;
    return strcmp(path, "-") ? path : "standard output";
}

static bool cannot_write(const struct arrivals *arrivals, int code)
{
    return !loader_fail(EIO, "cannot write %s: %s", name_of(arrivals), strerror(code));
}

bool arrivals_open(struct arrivals *arrivals, const struct remote_job *job)
{
    arrivals->job = job;
    arrivals->part = job->part ? path_open(invoker_of_process(), job->part, O_RDONLY) : -1;
    if (job->part && arrivals->part < 0)
        return !loader_fail(EIO, "cannot read %s: %s", job->part,
                            invoker_strerror(invoker_of_process(), errno));
    if (outfile_absolute(job->output, arrivals->output) < 0)
        return false;
    if (!job->snapshots)
        return open_file(arrivals);
    output_open(&arrivals->out, -1);
    arrivals->file.regular = true;
    return snapshot_check(arrivals->output, invoker_of_process()) >= 0;
}

static bool copy_part(struct arrivals *arrivals, uint64_t offset)
{
    if (arrivals->part < 0)
        return !loader_fail(EIO,
                            "the target has only the rest of a stream; name its start with --part");
    off_t done = 0;
    while ((uint64_t)done < offset) {
        ssize_t sent = sendfile(arrivals->out.fd, arrivals->part, &done, offset - done);
        if (sent < 0)
            return cannot_write(arrivals, errno);
        if (!sent)
            return !loader_fail(EIO, "%s ends before byte %s, where the rest starts",
                                arrivals->job->part, GROUPED(offset));
    }
    arrivals->size = offset;
    return true;
}

bool arrivals_begin(struct arrivals *arrivals, uint64_t number, uint64_t offset)
{
    arrivals->number = number;
    if (number) {
        if (!arrivals->file.regular)
            return !loader_fail(EIO, "snapshots are files of their own; name a file with -o");
        arrivals_close(arrivals);
        return open_file(arrivals);
    }
    if (arrivals->out.fd < 0 && !open_file(arrivals))
        return false;
    return !offset || copy_part(arrivals, offset);
}

bool arrivals_add(struct arrivals *arrivals, const char *data, size_t size)
{
    char known[WIRE_MOST];
    ssize_t overlap =
        arrivals->part < 0 ? 0 : pread(arrivals->part, known, size, (off_t)arrivals->size);
    if (overlap < 0 || memcmp(known, data, overlap) != 0) {
        arrivals->size = 0; /* what has been written is of no use */
        return !loader_fail(EIO, "%s is not the start of this recording", arrivals->job->part);
    }
    output_bytes(&arrivals->out, data, size);
    arrivals->size += size;
    arrivals->received += size;
    return !arrivals->out.error || cannot_write(arrivals, arrivals->out.error);
}

static bool is_complete(int fd)
{
    struct nrm2_trace *trace = nrm2_open_fd(fd, 0, NULL);
    bool complete = trace && nrm2_get_info(trace)->complete;
    nrm2_close(trace);
    return complete;
}

/* The part has been found to be the start of the new file, which may have taken its name. */
static void remove_part(const struct arrivals *arrivals)
{
    struct stat part;
    if (!fstat(arrivals->part, &part) && S_ISREG(part.st_mode) && arrivals->file.regular &&
        (uint64_t)part.st_size <= arrivals->size &&
        !outfile_is(&arrivals->file, arrivals->job->part))
        path_remove(invoker_of_process(), arrivals->job->part, 0);
}

bool arrivals_end(struct arrivals *arrivals)
{
    struct outfile *file = &arrivals->file;
    if (output_flush(&arrivals->out))
        return cannot_write(arrivals, arrivals->out.error);
    /* The target's copy is about to be removed. */
    if (file->regular && fsync(arrivals->out.fd))
        return cannot_write(arrivals, errno);
    if (file->regular && !is_complete(arrivals->out.fd)) {
        const char *name = arrivals_close(arrivals);
        if (name)
            arrivals->job->say("the recorder did not complete the trace; what it wrote is in %s",
                               name);
        arrivals->flawed = true;
        return true;
    }
    if (outfile_publish(file, arrivals->out.fd) < 0)
        return false;
    char news[OUTFILE_NEWS_MAX];
    if (outfile_news(file, arrivals->job->output, news))
        arrivals->job->say("warning: %s", news);
    remove_part(arrivals);
    arrivals_close(arrivals);
    arrivals->snapshots += arrivals->number != 0;
    snprintf(arrivals->last, sizeof arrivals->last, "%s", name_of(arrivals));
    if (arrivals->number && !arrivals->job->quiet)
        arrivals->job->say("fetched %s", arrivals->last);
    return true;
}

const char *arrivals_close(struct arrivals *arrivals)
{
    if (arrivals->out.fd < 0)
        return NULL;
    output_flush(&arrivals->out);
    outfile_close(arrivals->out.fd);
    arrivals->out.fd = -1;
    if (!arrivals->size)
        outfile_remove(&arrivals->file);
    return arrivals->size ? name_of(arrivals) : NULL;
}
