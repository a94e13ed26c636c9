#include "config/option.h"

#include <stdbool.h>
#include <string.h>

const struct record_option *option_named(const struct record_option *table, const char *name)
{
    for (const struct record_option *row = table; row->name; row++) {
        bool opposite = strncmp(row->name, "no-", 3)
                            ? !strncmp(name, "no-", 3) && !strcmp(name + 3, row->name)
                            : !strcmp(name, row->name + 3);
        if (!strcmp(name, row->name) || (!row->argument && opposite))
            return row;
    }
    return NULL;
}
