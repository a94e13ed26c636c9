/* A binary's global and static variables, which name the locks that threads wait for. */
#pragma once

#include "elf/binary.h"

struct variable {
    const char *name; /* as the linker has it; it belongs to the binary */
    uint64_t address, size;
};

/* The variable around an address as the linker assigned it, or NULL. */
const struct variable *variable_at(struct binary *binary, uint64_t address);
