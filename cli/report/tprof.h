/* What `swtrace tprof` and `post` share. */
#pragma once

#include "cli/reading/reading.h"

/* Exits unless the text is a percentage, with or without its sign. */
double parse_percent(const char *what, const char *text);

/* Says so if the reading's profile has no ticks, or `printed` is false for want of memory. */
void conclude_profile(struct reading *reading, bool printed);
