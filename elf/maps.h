/* The text of /proc/PID/maps, live or as a user saved it. That of smaps reads the same. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct maps_entry {
    uint64_t start, end, offset, inode;
    uint32_t device_major, device_minor;
    bool executable, deleted;
    const char *path; /* without " (deleted)"; "" for anonymous memory, or a name like "[vdso]" */
};

struct maps {
    struct maps_entry *entries; /* in the file's order */
    size_t count;
    size_t bad_line; /* from 1, after -EINVAL */
    char *text;      /* holds the paths */
};

/*
 * Reads to the end and leaves the descriptor open. Returns 0 or a negative errno: EINVAL for a line
 * that is no mapping, EILSEQ for UTF-16, EFBIG past 256 MB. After an error nothing needs freeing.
 */
int maps_read(int fd, struct maps *maps);

void maps_free(struct maps *maps);
