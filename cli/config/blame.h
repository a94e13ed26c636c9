/*
 * Puts the file and the line in front of a message about a configuration's setting, so that the
 * options' setters and checks need not know where a value came from.
 */
#pragma once

#include "config/configuration.h"

/* From here on, messages may be about this configuration's settings. NULL ends that. */
void configuration_take_blame(const struct configuration *configuration);

/* Until the next call, cli_usage() is about this setting. NULL ends that. */
void configuration_blame(const struct setting *setting);

/* For cli_usage(): says a message about one of the file's settings with its line, and exits. */
void configuration_exit_if_to_blame(const char *message);

/* As cli_fail(), with the file and line of the setting that the message is about, if any. */
int configuration_fail(const char *message);
