/* What `swtrace record` is asked to do. */
#ifndef CLI_RECORD_OPTIONS_H
#define CLI_RECORD_OPTIONS_H

#include "cli/record/table.h"
#include "cli/remote/remote.h"
#include "loader/facility/facility.h"
#include "loader/flight/flight.h"

/* An option that counts. `value` is as it was typed, and NULL for a flag. */
struct record_setting {
    const char *name; /* the long one, without its dashes */
    const char *value;
};

struct record_options {
    struct facility_settings settings;
    struct remote_options remote;
    struct flight_settings flight;
    bool mode_given, after_given, gap_given;
    char **command;    /* NULL without one */
    uint64_t duration; /* nanoseconds, or 0 */
    bool rate_given, insist_on_direct, quiet;
};

/* Exits on wrong usage. */
void record_parse(int argc, char **argv, struct record_options *options);

/* Exits unless `record` would take these settings. */
struct configuration;
void record_check(struct configuration *configuration);

/*
 * After record_parse(): the options that count, from the configuration and the command line, in
 * order. As --NAME=VALUE or --NAME they make the same recording without the configuration.
 * Defaults are left out. An entry without a name ends the list.
 */
const struct record_setting *record_effective_settings(void);

#endif
