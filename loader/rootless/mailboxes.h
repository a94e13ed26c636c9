/* Empties the mailboxes of bpf/shared.h. Programs can write anything there, so all of it is
 * checked. */
#pragma once

#include "loader/rootless/polling.h"

/*
 * Moves the hooks up to the time `cutoff` to the posted lanes, what gives them their meaning to
 * `records`, and the counts to the facility's own. Returns how many hooks it moved. It needs the
 * facility's lock, and does nothing without a shared file. `polling` may be NULL.
 */
unsigned mailboxes_collect(struct facility *facility, struct polling *polling, uint64_t cutoff,
                           struct records *records);
