/* A log configuration: a list of options, from an INI file or from a command line. */
#ifndef CLI_CONFIG_CONFIGURATION_H
#define CLI_CONFIG_CONFIGURATION_H

#include "cli/record/table.h"

/* Rises only if a key's meaning changes. A new key leaves it as it is. */
#define CONFIGURATION_VERSION 1
#define CONFIGURATION_MAX (64 << 10)
#define CONFIGURATION_SETTINGS_MAX 2000

/* One value of one option. A list of events is a setting for each of its words. */
struct setting {
    const struct record_option *option;
    char *value;   /* NULL for a flag */
    bool on;       /* false for a flag's opposite */
    unsigned line; /* in the file; 0 for the command line */
    char *copy;    /* of `value`, for the setter to change and keep */
};

/* Start from a zeroed one. Every function here exits on failure. */
struct configuration {
    const char *origin; /* the file, for messages */
    bool from_file;     /* not a shipped one */
    char *description;
    struct setting *settings;
    size_t count;
};

/* Copies the value. It takes the place of an earlier setting of the same thing. */
void configuration_add(struct configuration *configuration, struct setting setting);

/* Removes every value of an option. */
void configuration_drop(struct configuration *configuration, const char *name);

/* The first value of an option, or NULL. */
const struct setting *configuration_find(const struct configuration *configuration,
                                         const char *name);

/* The earlier setting that this one would replace, or NULL. */
const struct setting *configuration_rival(const struct configuration *configuration,
                                          const struct setting *setting);

/* Lays the command line's settings over those of a file. */
void configuration_override(struct configuration *file, const struct configuration *given);

/* Makes each later cli_usage() about one of the file's settings name its file and line. */
void configuration_take_blame(const struct configuration *configuration);

/* As cli_fail(), with the file and line of the setting that the message is about, if any. */
int configuration_fail(const char *message);

/* Until the next call, cli_usage() is about this setting. NULL ends that. */
void configuration_blame(const struct setting *setting);

/* Checks the syntax and the keys; the options' setters check the values. Changes `text`. */
void configuration_parse(struct configuration *configuration, char *text, size_t size);

/* The text that parses to the same settings. The caller frees it. */
char *configuration_text(const struct configuration *configuration);

#endif
