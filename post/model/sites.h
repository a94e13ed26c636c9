/* The names, files and lines of markers and probes, as of the hooks seen so far. */
#pragma once

#include "names/processes.h"
#include "nrm2/format.h"
#include "post/text/texts.h"

/* The strings are as traced, and not safe to print. */
struct site {
    const char *name;
    const char *file; /* NULL without one */
    uint32_t line;
};

/* A zeroed table is empty. */
struct sites {
    struct processes processes; /* each of its sites points to its struct site */
    struct keymap all;          /* owns those, so that equal ones are one */
    struct texts texts;
};

static inline bool has_site(uint32_t major)
{
    return major == NRM2_MAJOR_MARK || major == NRM2_MAJOR_PTHREAD || major == NRM2_MAJOR_PROBE;
}

/* Takes in an MTE hook. False without memory. */
bool sites_note(struct sites *sites, const struct nrm2_hook *hook);

/* NULL for a hook without a site, or one that the trace has not named. Lasts until sites_free(). */
const struct site *sites_find(const struct sites *sites, const struct nrm2_hook *hook);

void sites_free(struct sites *sites);
