/* `swtrace list BINARY`: what --usdt and --function can name. */
#pragma once

#include "post/text/rows.h"

/* `name` is a path, or a command's name. `glob` may be NULL. Returns the exit status. */
int list_binary(const char *name, const char *glob, enum row_format format);
