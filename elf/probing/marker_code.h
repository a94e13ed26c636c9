/*
 * Where a binary has its copy of libswtrace. That code is never probed: a trap inside a restartable
 * sequence would restart it for ever, and its static functions have names such as `start`.
 */
#pragma once

#include "elf/symbols/symbols.h"

struct marker_code {
    uint64_t start, end;            /* offsets; both 0 without a copy */
    uint32_t first_file, last_file; /* its object files among the local symbols, or 0 */
};

void binary_marker_code(struct binary *binary, struct marker_code *code);

bool is_marker_code(struct binary *binary, const struct marker_code *code,
                    const struct symbol *symbol);
