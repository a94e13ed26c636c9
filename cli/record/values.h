/* The setters of those options of `record` that store one plain value. */
#ifndef CLI_RECORD_VALUES_H
#define CLI_RECORD_VALUES_H

#include "cli/record/options.h"

void record_add_pids(struct record_options *options, char *value);
void record_set_all(struct record_options *options, char *value);
void record_set_output(struct record_options *options, char *value);
void record_set_mode(struct record_options *options, char *value);
void record_set_buffer_size(struct record_options *options, char *value);
void record_set_section_size(struct record_options *options, char *value);
void record_set_duration(struct record_options *options, char *value);
void record_set_rate(struct record_options *options, char *value);
void record_set_tprof_event(struct record_options *options, char *value);
void record_set_count(struct record_options *options, char *value);
void record_set_no_stacks(struct record_options *options, char *value);
void record_set_lane(struct record_options *options, char *value);
void record_set_group(struct record_options *options, char *value);
void record_set_quiet(struct record_options *options, char *value);

/* These only check the value, which is for the reading commands. */
void record_check_sympath(struct record_options *options, char *value);
void record_check_map(struct record_options *options, char *value);
void record_check_maps(struct record_options *options, char *value);

/* Exits on 0. */
uint64_t record_positive(const char *what, uint64_t value);

#endif
