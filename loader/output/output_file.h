/* Whole files: the facility's own output, and snapshots. All of these need the facility's lock. */
#ifndef LOADER_OUTPUT_OUTPUT_FILE_H
#define LOADER_OUTPUT_OUTPUT_FILE_H

#include "loader/facility/state.h"

/* Creates the facility's output, or takes the end mark off it so that it can go on. */
int output_file_start(struct facility *facility);

/*
 * In cont mode, moves the lanes' closed sections to the output; `thorough` adds the open ones and
 * the MTE log. Returns how many it moved, or a negative errno.
 */
int output_file_advance(struct facility *facility, bool thorough);

/* Writes the rest and the end mark to a started output. */
int output_file_complete(struct facility *facility);

/* Closes this handle's side of the output. It needs no lock. */
void output_file_let_go(struct facility *facility);

/* Forgets the output, so that the next one starts empty. */
void output_file_close(struct facility *facility);

/* Writes what the buffers hold to a file of its own, and leaves them as they are. */
int output_file_snapshot(struct facility *facility, const char *path,
                         const struct invoker *invoker);
int output_file_snapshot_into(struct facility *facility, struct outfile *output, int fd);

#endif
