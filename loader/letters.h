/* Empties the boxes of bpf/shared.h. Programs can write anything there, so all of it is checked. */
#ifndef LOADER_LETTERS_H
#define LOADER_LETTERS_H

#include "loader/records.h"
#include "loader/state.h"

/*
 * Moves hooks to the posted lanes, what gives them their meaning to `records`, and the counts to
 * the facility's own. Needs the facility's lock, and does nothing without a shared file.
 */
void letters_collect(struct facility *facility, struct records *records);

#endif
