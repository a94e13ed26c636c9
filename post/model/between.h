/* The hooks that --between names. */
#pragma once

#include "post/decode/hooks.h"
#include "post/model/intervals.h"
#include "post/model/sites.h"

bool between_may_match(const struct between_end *end, unsigned major);
bool between_matches(const struct interval_setup *setup, const struct between_end *end,
                     const struct nrm2_hook *hook);

/* What reports call the hook. It may be written into `name`. */
const char *between_word(const struct between_end *end, char name[HOOK_NAME_SIZE]);
