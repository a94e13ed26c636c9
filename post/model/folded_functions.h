/* Tells of functions whose figures include those of others with the same code. */
#pragma once

#include "names/translator.h"

/* Covers the functions of the places that have been translated so far. */
void warn_of_folded_functions(const struct translator *translator,
                              void (*say)(const char *sentence));
