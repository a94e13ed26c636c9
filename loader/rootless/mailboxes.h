/* Empties the mailboxes of bpf/shared.h. Programs can write anything, so every word is checked. */
#pragma once

#include "loader/rootless/polling.h"

/*
 * Moves the hooks up to the time `cutoff` to the posted lanes, sites and task notices to `records`,
 * and the counts of losses to the facility. Returns how many hooks moved. Needs the facility's
 * lock, and does nothing without a shared file. `polling` may be NULL.
 */
unsigned mailboxes_collect(struct facility *facility, struct polling *polling, uint64_t cutoff,
                           struct records *records);
