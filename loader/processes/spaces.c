#include "loader/processes/spaces.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/layout.h"

struct region {
    uint64_t start, end, offset;
    struct cached_binary *cached;
};

struct space {
    uint32_t pid;
    uint64_t until;         /* once it has ended */
    struct space *next;     /* among those, newest first */
    struct region *regions; /* oldest first; they may overlap */
    size_t count;
};

static int compare(const void *left, const void *right)
{
    const struct space *a = left, *b = right;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static struct space *live(const struct spaces *spaces, uint32_t pid)
{
    struct space **found = tfind(&(struct space){.pid = pid}, &spaces->tree, compare);
    return found ? *found : NULL;
}

static void free_space(void *pointer)
{
    struct space *space = pointer;
    for (size_t i = 0; i < space->count; i++)
        cached_binary_release(space->regions[i].cached);
    free(space->regions);
    free(space);
}

static void end(struct spaces *spaces, uint32_t pid, uint64_t time)
{
    struct space *space = live(spaces, pid);
    if (space) {
        tdelete(space, &spaces->tree, compare);
        space->until = time;
        space->next = spaces->ended;
        spaces->ended = space;
    }
}

/*
 * A JIT compiler maps many pieces of code. They are merged where they touch, and go first, so that
 * a search for a file's code never passes them. Returns the new count.
 */
static size_t add_without_file(struct region *regions, size_t count, struct region region)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (regions[i].cached || regions[i].end < region.start || regions[i].start > region.end) {
            regions[kept++] = regions[i];
        } else {
            region.start = regions[i].start < region.start ? regions[i].start : region.start;
            region.end = regions[i].end > region.end ? regions[i].end : region.end;
        }
    }
    memmove(regions + 1, regions, kept * sizeof region);
    regions[0] = region;
    return kept + 1;
}

/* Takes over the reference. Without memory the region is left out, which only cuts stacks short. */
static void add(struct spaces *spaces, uint32_t pid, struct region region)
{
    struct space *space = live(spaces, pid);
    if (!space && (space = calloc(1, sizeof *space))) {
        space->pid = pid;
        if (!tsearch(space, &spaces->tree, compare)) {
            free(space);
            space = NULL;
        }
    }
    struct region *regions =
        space ? reallocarray(space->regions, space->count + 1, sizeof region) : NULL;
    if (!regions) {
        cached_binary_release(region.cached);
        return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < space->count; i++) {
        if (regions[i].start < region.start || regions[i].end > region.end)
            regions[kept++] = regions[i];
        else
            cached_binary_release(regions[i].cached);
    }
    if (region.cached)
        regions[kept++] = region;
    else
        kept = add_without_file(regions, kept, region);
    *space = (struct space){.pid = pid, .regions = regions, .count = kept};
}

void spaces_apply(struct spaces *spaces, const struct record *record)
{
    uint32_t pid = record->ids >> 32;
    const uint64_t *values = record->payload;
    if (record_is(record, NRM2_MAJOR_BOOK, NOTICE_MAPPING)) {
        add(spaces, pid,
            (struct region){values[0], values[0] + values[1], values[2],
                            (struct cached_binary *)(uintptr_t)values[3]});
    } else if (record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_EXEC) ||
               record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_EXIT | NRM2_MINOR_EXIT)) {
        end(spaces, pid, record->time);
    } else if (record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_TASK) && values[2] != NRM2_TASK_THREAD) {
        end(spaces, pid, record->time);
        const struct space *parent = live(spaces, values[1]);
        for (size_t i = 0; parent && i < parent->count; i++) {
            cached_binary_retain(parent->regions[i].cached);
            add(spaces, pid, parent->regions[i]);
        }
    }
}

struct space *spaces_find(struct spaces *spaces, uint32_t pid, uint64_t time)
{
    struct space *found = live(spaces, pid);
    for (struct space *space = spaces->ended; space && space->until > time; space = space->next)
        found = space->pid == pid ? space : found;
    return found;
}

struct binary *spaces_locate(void *context, uint64_t address, uint64_t *offset)
{
    const struct space *space = context;
    for (size_t i = space ? space->count : 0; i-- > 0;) {
        const struct region *region = &space->regions[i];
        if (address >= region->start && address < region->end) {
            *offset = address - region->start + region->offset;
            return region->cached ? cached_binary_open(region->cached) : NULL;
        }
    }
    *offset = UNWIND_NOT_CODE;
    return NULL;
}

void spaces_end_round(struct spaces *spaces)
{
    for (struct space *space; (space = spaces->ended);) {
        spaces->ended = space->next;
        free_space(space);
    }
}

void spaces_free(struct spaces *spaces)
{
    spaces_end_round(spaces);
    tdestroy(spaces->tree, free_space);
    spaces->tree = NULL;
}
