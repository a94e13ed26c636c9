/* Whole files: the facility's own output, and snapshots. All of these need the facility's lock. */
#ifndef LOADER_OUTPUT_OUTPUT_FILE_H
#define LOADER_OUTPUT_OUTPUT_FILE_H

#include "loader/facility/state.h"

/* Creates the facility's output, or takes the end mark off it so that it can go on. */
int spool_start(struct facility *facility);

/*
 * In cont mode, moves the lanes' closed sections to the output; `thorough` adds the open ones and
 * the MTE log. Returns how many it moved, or a negative errno.
 */
int spool_pump(struct facility *facility, bool thorough);

/* Writes the rest and the end mark to a started output. */
int spool_complete(struct facility *facility);

/* Closes this handle's side of the output. It needs no lock. */
void spool_let_go(struct facility *facility);

/* Forgets the output, so that the next one starts empty. */
void spool_close(struct facility *facility);

/* Writes what the buffers hold to a file of its own, and leaves them as they are. */
int spool_snapshot(struct facility *facility, const char *path, const struct invoker *invoker);
int spool_snapshot_into(struct facility *facility, struct outfile *output, int fd);

#endif
