/* The extra pass that --label needs, since a label comes after the start of its interval. */
#pragma once

#include "post/model/intervals.h"
#include "post/model/reading.h"

/*
 * Fills the selection's `labelled`, with the --between pairs and the loops of `more`. It leaves the
 * reading at its start again, and is false if that has failed.
 */
bool label_search(struct reading *reading, const struct interval_setup *more);
