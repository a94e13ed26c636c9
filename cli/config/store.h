/* Where configurations are kept. Each function exits on failure. */
#ifndef CLI_CONFIG_STORE_H
#define CLI_CONFIG_STORE_H

#include "cli/config/configuration.h"

/* `name` is a NAME to look up, the path of a file, or that of a trace. */
void configuration_load(struct configuration *configuration, const char *name);

/* `name` is a NAME in the project's folder, a path, or - for standard output. Gives the path. */
const char *configuration_save(const struct configuration *configuration, const char *name);

struct stored_configuration {
    char name[256];
    const char *place; /* "project", "user" or "shipped" */
    char *path;        /* NULL for a shipped one */
    bool hidden;       /* by an earlier one of the same name */
};

/* All that have a name, in the order of lookup. The list is kept for the whole run. */
const struct stored_configuration *configuration_list(size_t *count);

/* Loads one of those, even if it is hidden. */
void configuration_load_stored(struct configuration *configuration,
                               const struct stored_configuration *entry);

/* Those that are built into the program. A NULL name ends them. */
extern const struct shipped_configuration {
    const char *name, *text;
} shipped_configurations[];

#endif
