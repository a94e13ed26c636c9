/* Which probes stand at the two ends of an interval, such as query__start and query__done. */
#pragma once

#include <stdbool.h>

enum probe_role {
    PROBE_ALONE,
    PROBE_BEGINS,
    PROBE_ENDS,
};

typedef bool probe_exists(const void *context, const char *name);

/* If the probe is one of a pair, cuts the suffix off `name`, which needs room for any suffix. */
enum probe_role probe_role(char *name, probe_exists *exists, const void *context);
