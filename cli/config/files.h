/* Loading and saving configurations, for commands. Every function exits on failure. */
#pragma once

#include "cli/config/blame.h"
#include "config/store.h"

/* Takes the result of a function of config/, and reports config_error if that is false. */
void config_need(bool succeeded);

/* The store of this process. */
struct store *config_store(void);

/* `name` is a NAME in the project's folder, a path, or - for standard output. Gives the path. */
const char *configuration_save(const struct configuration *configuration, const char *name);
