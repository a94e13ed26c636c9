/* Tells of functions whose figures include those of others with the same code. */
#ifndef POST_MODEL_FOLDED_FUNCTIONS_H
#define POST_MODEL_FOLDED_FUNCTIONS_H

#include "names/translator.h"

/* Covers the functions of the places that have been translated so far. */
void warn_of_folded_functions(const struct translator *translator,
                              void (*say)(const char *sentence));

#endif
