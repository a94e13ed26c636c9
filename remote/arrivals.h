/* The files that arrive on the near side. An earlier file gives way only to a complete trace. */
#pragma once

#include <stdint.h>

#include "loader/files/outfile.h"
#include "post/text/output.h"
#include "remote/remote.h"

struct arrivals {
    const struct remote_job *job;
    char output[PATH_MAX]; /* the job's, absolute */
    struct outfile file;
    struct output out; /* its fd is -1 between files */
    uint64_t number;   /* of the snapshot, or 0 */
    uint64_t size;     /* of this file so far */
    uint64_t received; /* of all files */
    uint64_t snapshots;
    int part;                 /* the job's, or -1 */
    bool flawed;              /* a trace was not complete */
    char last[PATH_MAX + 32]; /* the name of the newest complete file, or empty */
};

/* When one of these returns false, loader_error() says why. */

/* Opens the output at once, so that a wrong name costs no recording. */
bool arrivals_open(struct arrivals *arrivals, const struct remote_job *job);

/* The bytes before `offset` come from the job's part. */
bool arrivals_begin(struct arrivals *arrivals, uint64_t number, uint64_t offset);
bool arrivals_add(struct arrivals *arrivals, const char *data, size_t size);
bool arrivals_end(struct arrivals *arrivals);

/* Returns the name of the file that was cut short, or NULL. */
const char *arrivals_close(struct arrivals *arrivals);
