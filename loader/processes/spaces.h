/*
 * The address spaces of the processes in scope, for unwinding. A round of the drain applies its MTE
 * records first and unwinds afterwards, so a space that has ended stays until the round is over.
 */
#ifndef LOADER_PROCESSES_SPACES_H
#define LOADER_PROCESSES_SPACES_H

#include "elf/unwind/unwind.h"
#include "loader/metadata/records.h"
#include "loader/processes/binary_cache.h"

struct space;

/* Zero is empty. */
struct spaces {
    void *tree;
    struct space *ended;
};

/* Takes records in time order. A NOTICE_MAPPING hands over its reference. */
void spaces_apply(struct spaces *spaces, const struct record *record);

/* The context for spaces_locate(); NULL if the process is unknown. */
struct space *spaces_find(struct spaces *spaces, uint32_t pid, uint64_t time);
unwind_locate spaces_locate;

void spaces_end_round(struct spaces *spaces);
void spaces_free(struct spaces *spaces);

#endif
