/*
 * Which place in which file an address of a process stood for at a given time. It follows the MTE
 * log, so it needs no drain and knows processes that have ended. All of these need the lock.
 */
#ifndef LOADER_PROCESSES_MAPPING_HISTORY_H
#define LOADER_PROCESSES_MAPPING_HISTORY_H

#include "elf/binary.h"
#include "loader/facility/state.h"

/* Zero knows nothing yet. */
struct places {
    void *processes, *earlier; /* tsearch() trees: since the log was last rewritten, and before */
    uint64_t read;             /* bytes of the log */
    uint32_t rewrites;
    const char *folder; /* the facility's */
    void *files;        /* a tsearch() tree of those that have been opened */
};

struct place {
    struct binary *binary; /* NULL when the mapping is unknown, or its file gone or replaced */
    const char *path;
    uint64_t offset;
    uint64_t from, until; /* the times between which the answer holds */
};

/* Reads what the log has gained. Returns whether earlier answers may have changed. */
bool places_update(struct places *places, const struct facility *facility);

struct place places_find(struct places *places, uint32_t pid, uint64_t address, uint64_t time);

void places_free(struct places *places);

#endif
