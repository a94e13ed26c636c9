/* How a binary was built, as far as that decides how its functions are traced. */
#pragma once

#include <stdbool.h>

#include "elf/binary.h"

bool binary_is_go(struct binary *binary);

/* Whether the binary is linked with a library whose name starts with `prefix`. */
bool binary_needs(struct binary *binary, const char *prefix);
