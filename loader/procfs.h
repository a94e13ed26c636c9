/* What /proc and /sys say. */
#ifndef LOADER_PROCFS_H
#define LOADER_PROCFS_H

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "elf/maps.h"

/* The start of a small file, without its last newline. False when it cannot be read. */
bool read_text(char *text, size_t size, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));

/* The number after `key` in such a file, or -1. */
int64_t read_number(const char *key, const char *path_format, ...)
    __attribute__((format(printf, 2, 3)));

/* The next numeric entry of /proc or of a task folder; 0 at the end, or for NULL. */
pid_t next_id(DIR *folder);

/* A part of a process's memory that can be executed. */
struct executable {
    uint32_t pid;
    uint64_t time, address, size, offset;
    uint64_t inode; /* 0 without a file */
    const char *path;
};

/* Returns 0, and then the maps must be freed. */
int read_maps(pid_t pid, struct maps *maps);
struct executable executable_of(pid_t pid, uint64_t time, const struct maps_entry *entry);

void each_executable(pid_t pid, void (*visit)(const struct executable *, void *), void *context);

#endif
