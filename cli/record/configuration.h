/* How `record` gets its settings from the command line and a configuration, and keeps them. */
#pragma once

#include "cli/record/options.h"
#include "config/configuration.h"

/* Reads the options up to the command, and lays them over the configuration that they name. */
struct configuration *record_gather(int argc, char **argv);

/* Calls the setters. */
void record_apply(struct configuration *configuration, struct record_options *options);

/* Does what --save-config asks for, if anything. Exits when there is no command to record. */
void record_save(const struct configuration *configuration, const struct record_options *options);

/* Before recording: announces the file's far-reaching settings, and puts all into the trace. */
void record_declare(const struct configuration *configuration, struct record_options *options);
