/* The limits of `record`'s file, and how long it waits for a slow output. */
#pragma once

#include "cli/record/options.h"

#define DEFAULT_QUEUE (64u << 20)

/* For facility_set_patience(): only signals make the recorder give up. */
bool record_gives_up(uint64_t stalled, bool regular);

/* Lets the reader of `-o -` see the end, while the recorder outstays its command. */
void record_close_output(const struct facility_settings *settings);
