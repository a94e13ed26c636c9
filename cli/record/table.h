/* The one table of `record`'s options, from which its parser, help and configurations come. */
#pragma once

#include "cli/common/cli.h"
#include "config/option.h"

/* A row without a name ends the table. */
extern const struct record_option record_table[];

extern char record_usage[];

/* As cli_option(). Gives NULL after the last option. `on` is false for a flag's opposite. */
const struct record_option *record_next_option(int argc, char **argv, bool *on);
