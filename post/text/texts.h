/* Strings kept once each, so that equal texts have one address. A zeroed pool is empty. */
#pragma once

#include "names/keymap.h"

struct texts {
    struct keymap map;
};

/* The pool's copy of the bytes up to the first NUL. Without memory: NULL, and sets `*failed`. */
const char *texts_add(struct texts *texts, const void *data, size_t size, bool *failed);

bool texts_has(const struct texts *texts, const char *text);

void texts_free(struct texts *texts);
