/* Where configurations are kept: in the project, in the user's folder, and in the program. */
#pragma once

#include "config/configuration.h"
#include "loader/files/outfile.h"

struct stored_configuration {
    char name[256];
    const char *source;        /* "project", "user" or "shipped" */
    char path[PATH_MAX + 264]; /* empty for a shipped configuration */
    bool hidden;               /* by an earlier configuration of the same name */
};

/* Set `warn`, and zero the rest. */
struct store {
    void (*warn)(const char *sentence);   /* of a folder that is left out */
    struct stored_configuration *entries; /* in the order of lookup */
    size_t count;
};

/* Fills `entries` with every configuration that has a name, unless that has been done. */
bool store_list(struct store *store);

/* `name` is a NAME to look up, the path of a file, or the path of a trace. */
bool store_load(struct store *store, struct configuration *configuration, const char *name);

/* Loads an entry of the list, even a hidden one. */
bool store_load_entry(struct configuration *configuration,
                      const struct stored_configuration *entry);

/*
 * Writes `text` as `file`. `name` is a path, or a NAME in the project's folder. Returns the path
 * that was asked for, which lasts until the next call.
 */
const char *store_save(struct store *store, const char *text, const char *name,
                       struct outfile *file);

/* The configurations that are built into the program. A NULL name ends the list. */
extern const struct shipped_configuration {
    const char *name, *text;
} shipped_configurations[];
