/*
 * The private folder on the target that holds a recording's files until they are fetched: the
 * trace, its snapshots, or the rest of a broken stream.
 */
#pragma once

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define FOLDER_TRACE "trace.nrm2"
#define FOLDER_SNAPSHOT "trace.%" PRIu64 ".nrm2"

struct folder {
    char path[PATH_MAX];
    int fd; /* or -1 */
};

struct folder_file {
    uint64_t number; /* of a snapshot, or 0 */
    uint64_t offset; /* of its first byte in the trace */
};

/* These two set errno on failure. A new folder is locked, and under sudo the invoker's. */
bool folder_make(struct folder *folder, const char *parent);
bool folder_open(struct folder *folder, const char *path);

/* Fails while a recorder or another fetch has the lock. Closing `fd` unlocks. */
bool folder_lock(const struct folder *folder);

/* Whether a file of that name is a recording's. */
bool folder_identify(const char *name, struct folder_file *file);

/* The recording's files, oldest first, as scandir() gives them. */
int folder_list(const struct folder *folder, struct dirent ***entries);

/* As openat(), with the invoker's rights. It follows no link, and waits for no FIFO. */
int folder_open_file(const struct folder *folder, const char *name, int flags);

/* Returns the descriptor of a new file for the trace from `offset` on, or -1. */
int folder_create_rest(const struct folder *folder, uint64_t offset);

/* The name stays, so that the recorder does not use its number again. */
void folder_empty_snapshot(const struct folder *folder, uint64_t number);

/* Removes a recording's files, and the folder if that empties it. */
bool folder_remove(const struct folder *folder);
