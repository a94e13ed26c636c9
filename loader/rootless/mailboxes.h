/* Empties the mailboxes of bpf/shared.h. Programs can write anything there, so all of it is
 * checked. */
#ifndef LOADER_ROOTLESS_MAILBOXES_H
#define LOADER_ROOTLESS_MAILBOXES_H

#include "loader/facility/state.h"
#include "loader/metadata/records.h"

/*
 * Moves hooks to the posted lanes, what gives them their meaning to `records`, and the counts to
 * the facility's own. Needs the facility's lock, and does nothing without a shared file.
 */
void mailboxes_collect(struct facility *facility, struct records *records);

#endif
