/* Strings kept once each, so that equal texts have one address. A zeroed pool is empty. */
#pragma once

#include "names/keymap.h"

struct texts {
    struct keymap map;
};

/* The pool's terminated copy of the bytes up to the first NUL. NULL without memory. */
const char *texts_add(struct texts *texts, const void *data, size_t size);

bool texts_has(const struct texts *texts, const char *text);

void texts_free(struct texts *texts);
