/* Follows executable mappings through perf's MMAP2 records, the only portable source. */
#pragma once

#include "loader/drain/mappings.h"

struct mapping_events;

/* Close the result even if this fails. */
int mapping_events_open(struct mappings *mappings, struct mapping_events **result);
void mapping_events_close(struct mapping_events *events);

/* Needs the facility's lock. Returns false if some may have been missed since the last call. */
bool mapping_events_read(struct mapping_events *events, struct records *records);
