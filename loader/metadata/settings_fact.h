/* The fact that tells which settings made a trace. */
#ifndef LOADER_METADATA_SETTINGS_FACT_H
#define LOADER_METADATA_SETTINGS_FACT_H

#include "loader/facility/facility.h"
#include "loader/metadata/records.h"

void settings_fact_add(struct records *records, uint64_t time,
                       const struct facility_settings *settings);

#endif
