/* The one table of `record`'s options, from which its parser, help and configurations come. */
#ifndef CLI_RECORD_TABLE_H
#define CLI_RECORD_TABLE_H

#include "cli/common/cli.h"

struct record_options;

enum option_trait {
    REPEATS = 1,           /* each value adds to the others; otherwise the last one counts */
    COMMAND_LINE_ONLY = 2, /* no configuration may hold it */
    ANNOUNCED = 4,         /* `record` says when a configuration sets it, even with --quiet */
    SYMBOLS = 8,           /* for the reading commands; `record` only saves it */
    STAYS_LOCAL = 64,      /* with --target: applied here, while all others are only sent there */
};

/* One without an argument is a flag, and has an opposite: --x has --no-x, and --no-x has --x. */
struct record_option {
    const char *name;
    char letter;          /* or 0 */
    const char *argument; /* its name in the help */
    const char *help;     /* may have several lines */
    /*
     * Called once the command line and the configuration are merged, for each value that counts.
     * It may change and keep `value`, which is NULL for a flag. It checks the value, stores it and
     * does nothing else, since configurations are checked with it. It fails through cli_usage().
     * NULL when a recording has no use for the option.
     */
    void (*set)(struct record_options *options, char *value);
    unsigned traits;
};

/* A row without a name ends it. */
extern const struct record_option record_table[];

extern char record_usage[];

/* By its long name or, for a flag, that of its opposite. NULL if there is none. */
const struct record_option *record_option_named(const char *name);

/* As cli_option(). Gives NULL after the last option. `on` is false for a flag's opposite. */
const struct record_option *record_next_option(int argc, char **argv, bool *on);

#endif
