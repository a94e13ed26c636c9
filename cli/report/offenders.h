/* Finds, in `explain`'s first pass, the intervals for which a snapshot was taken, or that --at
 * names. */
#pragma once

#include "post/explain.h"

#define MOST_OFFENDERS 32

/* Set `info`, and zero the rest but for what the shortlists ask. */
struct offenders {
    struct shortlists shortlists;
    const struct nrm2_info *info;
    uint64_t at; /* 1 + the time of --at, whose interval is then the first that is found; or 0 */
    struct occurrence found[MOST_OFFENDERS]; /* by trigger; without an origin if there is none */
    char labels[MOST_OFFENDERS][NRM2_MAX_BUFFER_SIZE + 2];
};

/* Fills the shortlists as well. */
struct interval_sink offenders_sink(struct offenders *offenders);

/* Says what the triggers were. Returns the name of the first one's interval, or NULL. */
const struct name *offenders_announce(const struct offenders *offenders, bool narrowed);

/* Puts the triggers' intervals in front of the `*count` subjects. Returns how many those are. */
size_t offenders_lead(struct offenders *offenders, struct subject **subjects, size_t *count);
