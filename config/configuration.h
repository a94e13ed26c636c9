/* A log configuration: a list of options, from an INI file or from a command line. */
#pragma once

#include <stddef.h>

#include "config/error.h"
#include "config/option.h"

/* Rises only if a key's meaning changes. A new key leaves it as it is. */
#define CONFIGURATION_VERSION 1
#define CONFIGURATION_MAX (64 << 10)
#define CONFIGURATION_SETTINGS_MAX 2000
#define LIST_SEPARATORS ", \t\r\n"

/* One value of one option. A list of events is a setting for each of its words. */
struct setting {
    const struct record_option *option;
    char *value;     /* NULL for a flag */
    bool on;         /* false for a flag's opposite */
    unsigned line;   /* in the file; 0 for the command line */
    char *copy;      /* of `value`, for the setter to change and keep */
    bool is_default; /* an event that is here because of -e +LIST */
};

/* Set `table`, and zero the rest. */
struct configuration {
    const struct record_option *table; /* a row without a name ends it */
    const char *origin;                /* the file, for messages */
    bool from_file;                    /* false for a shipped configuration */
    char *description;
    struct setting *settings;
    size_t count;
};

/* Copies the value. The setting replaces its rival; see configuration_rival(). */
bool configuration_add(struct configuration *configuration, struct setting setting);

/* Removes every value of an option. */
void configuration_drop(struct configuration *configuration, const char *name);

/* The first value of an option, or NULL. */
const struct setting *configuration_find(const struct configuration *configuration,
                                         const char *name);

/* The earlier setting that this one would replace, or NULL. */
const struct setting *configuration_rival(const struct configuration *configuration,
                                          const struct setting *setting);

/* Lays the command line's settings over those of a file. */
bool configuration_override(struct configuration *file, const struct configuration *given);

/* Checks the syntax and the keys; the options' setters check the values. */
bool configuration_parse(struct configuration *configuration, const char *text, size_t size);

/* The text that parses to the same settings. The caller frees it. */
char *configuration_text(const struct configuration *configuration);

void configuration_free(struct configuration *configuration);
