/* Traced text as every export holds it: valid UTF-8, escaped as in a terminal, and bounded. */
#pragma once

#include "nrm2/nrm2.h"
#include "post/text/escape.h"

#define EXPORT_TEXT_SIZE 8208 /* a hook's longest buffer fits, however much of it is escaped */

/* Each returns `to`. A buffer with NUL before its end is given in hexadecimal. */
const char *export_buffer(char to[EXPORT_TEXT_SIZE], struct nrm2_buffer buffer);
const char *export_hex(char to[EXPORT_TEXT_SIZE], struct nrm2_buffer buffer);

static inline const char *export_text(char to[EXPORT_TEXT_SIZE], const char *text)
{
    return escape_string(to, EXPORT_TEXT_SIZE, text);
}
