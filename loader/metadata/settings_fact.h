/* The fact that tells which settings made a trace. */
#pragma once

#include "loader/facility/facility.h"
#include "loader/metadata/records.h"

void settings_fact_add(struct records *records, uint64_t time,
                       const struct facility_settings *settings);
