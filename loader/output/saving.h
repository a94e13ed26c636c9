/*
 * A snapshot: a file of what the buffers hold, which leaves them as they are. Its hooks come from
 * the lanes, or from a window that was copied earlier.
 */
#pragma once

#include "loader/output/window.h"

/* Set the first two members and zero the rest. The file stays the caller's. */
struct saving {
    struct outfile *file;
    int fd;
    struct facility_file totals; /* set by saving_finish() */

    struct metadata metadata;
    struct writer *writer;
    int status;
};

/*
 * With the facility's lock, saves the hooks in the lanes. In wrap mode the hooks can be newer than
 * the MTE log, so the caller then waits for a round of the drain, and calls saving_renew_metadata()
 * with the lock.
 */
void saving_add_lanes(struct saving *saving, const struct facility *facility);
void saving_renew_metadata(struct saving *saving, const struct facility *facility);

/* Takes over `metadata`. `facts` go first in the file. */
void saving_add_window(struct saving *saving, const struct window *window,
                       struct metadata *metadata, const struct records *facts);

/* Names the addresses and publishes the file, which needs no lock. Returns the first failure. */
int saving_finish(struct saving *saving);
