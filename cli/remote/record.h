/* `record --target`: which options stay here, and the far recorder's command line. */
#ifndef CLI_REMOTE_RECORD_H
#define CLI_REMOTE_RECORD_H

#include "cli/record/options.h"

/* For the table of options. */
void record_set_target(struct record_options *options, char *value);
void record_set_collect(struct record_options *options, char *value);
void record_set_target_dir(struct record_options *options, char *value);
void record_set_target_swtrace(struct record_options *options, char *value);
void record_set_target_sudo(struct record_options *options, char *value);
void record_set_target_timeout(struct record_options *options, char *value);

/* Whether the option is left to a target, which alone knows its processes, groups and counters. */
bool remote_takes(const struct record_option *row);

/* Exits on options that do not go together. */
void remote_check(const struct record_options *options);

/* Returns the exit status. */
int remote_record(const struct record_options *options);

#endif
