/* Follows executable mappings through perf's MMAP2 records, the one portable source of them. */
#ifndef LOADER_PROCESSES_MAPPINGS_H
#define LOADER_PROCESSES_MAPPINGS_H

#include "loader/common/procfs.h"
#include "loader/facility/state.h"
#include "loader/metadata/records.h"

struct mappings;

int mappings_open(struct facility *facility, struct mappings **result);
void mappings_close(struct mappings *mappings);

/* These two need the facility's lock. They also attach to new copies of the marker library. */
void mappings_scan(struct mappings *mappings, struct records *records);
void mappings_read(struct mappings *mappings, struct records *records);

/* Without perf events: takes one that /proc shows, as made by `pid` at `time`. */
void mappings_add(struct mappings *mappings, const struct executable *found, uint32_t pid,
                  uint64_t time, struct records *records);

#endif
