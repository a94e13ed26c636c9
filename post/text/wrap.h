/* Text for people, broken into lines at blanks. */
#pragma once

#include "post/text/output.h"

/*
 * Writes one line of text that is safe already, and a newline. Lines after the first start with
 * `indent` blanks. A longer word than fits stays whole, so that a path can be copied. A `width` of
 * 0 breaks nothing.
 */
void output_wrapped(struct output *out, const char *text, size_t size, unsigned width,
                    unsigned indent);
