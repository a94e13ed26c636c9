/* The options of `record` that choose events and counters. Each exits on wrong usage. */
#pragma once

#include "cli/record/options.h"

void record_add_events(struct record_options *options, char *list);
void record_add_metrics(struct record_options *options, char *list);
void record_add_metric_codes(struct record_options *options, char *list);

/* After the last option: fills in the defaults, and checks that the options fit together. */
void record_settle_events(struct facility_settings *settings);
