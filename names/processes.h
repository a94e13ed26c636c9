/*
 * The model of processes: what each has mapped and which marker sites it has, as the MTE hooks tell
 * it. The unwinder, the function filter, the triggers, the log's compaction and the reports all
 * follow a process's life through this file.
 *
 * A child shares its parent's mappings and sites, so a fork costs the same however many there are.
 */
#pragma once

#include "names/keymap.h"
#include "names/shared_map.h"
#include "nrm2/nrm2.h"

/* A mapping, or the part of it that later mappings have left. */
struct region {
    uint64_t start, end, offset;
    void *file;   /* whatever the model's owner knows the file by; NULL without one */
    size_t *uses; /* if not NULL, the count of the regions that have this file */
};

/* An NRM2_MTE_MAPPING together with its NRM2_MTE_MAPPING_FILE. */
struct traced_mapping {
    uint32_t pid;
    uint64_t time;
    char *path;
    bool has_file_hook; /* Performance Inspector's traces have none, and so no more than the path */
    struct nrm2_buffer build_id;
    uint64_t fingerprint;
    struct region region;
};

struct traced_site {
    union {
        const void *pointer;
        uint64_t words[2];
    } cache; /* for the model's owner; zero at first */
    uint32_t number, line, name_size, file_size;
    char text[]; /* the name and then the file, each terminated */
};

static inline const char *traced_site_file(const struct traced_site *site)
{
    return site->text + site->name_size + 1;
}

/* What a process had from one time on. Additions change it in place; a replacement ends it. */
struct address_space {
    struct shared_map *regions; /* they do not overlap, and are keyed by their last address */
    struct shared_map *sites;   /* by number */
    uint64_t from, until;
    uint64_t program_start; /* the latest fork or exec; 0 if the trace has neither */
};

struct process {
    uint32_t pid, parent;
    uint64_t born, ended; /* 0 where the trace has not told */
    bool has_called_exec;
    struct address_space now;
    struct shared_map *regions_before_exec; /* kept only without `keeps_history` */

    struct address_space *history; /* oldest first */
    size_t history_count, history_room;
    bool is_aging;
    struct process *next_aging;
};

/* A zeroed model is empty. Set the first three members before the first hook. */
struct processes {
    /* Fills in the file of `mapping->region`. Without this function mappings are ignored. */
    void (*find_file)(void *context, struct traced_mapping *mapping);
    void *context;
    /*
     * For an owner that asks about earlier times, and calls processes_forget(). Otherwise a process
     * is forgotten once a thousand others have ended after it.
     */
    bool keeps_history;

    bool failed;      /* memory has run out */
    uint64_t changes; /* moves whenever an address may have got another meaning */

    struct keymap by_pid;
    struct process *aging; /* the processes that have ended, or have a history */
    struct traced_mapping pending;
    uint64_t exits, forgotten_next;
};

/* Takes in an MTE hook. They must come in the order of their times. */
void processes_note(struct processes *processes, const struct nrm2_hook *hook);

/* Adds a mapping whose file is known already. */
void processes_map(struct processes *processes, uint32_t pid, uint64_t time, struct region added);

/* NULL for an unknown process. The result is valid until the model's next change. */
const struct process *processes_find(struct processes *processes, uint32_t pid);

/* Never NULL: an unknown process has nothing. A time before its history gives the oldest. */
const struct address_space *processes_at(struct processes *processes, uint32_t pid, uint64_t time);

static inline const struct region *region_at(const struct shared_map *regions, uint64_t address)
{
    const struct region *region = shared_map_from(regions, address);
    return region && region->start <= address ? region : NULL;
}

static inline struct traced_site *site_numbered(const struct shared_map *sites, uint32_t number)
{
    return (struct traced_site *)shared_map_get(sites, number);
}

/* Drops the processes and address spaces that had ended before `time`. */
void processes_forget(struct processes *processes, uint64_t time);

/* Leaves the model empty. */
void processes_free(struct processes *processes);
