/* Where a binary lies in a process's memory. */
#pragma once

#include "elf/binary.h"

#define BINARY_BIASES 8

/*
 * A process has the page at this `offset` of the file at `address`. Stores what the loader may have
 * added to the linker's addresses, and returns how many answers there are: several segments can
 * share one page of the file.
 */
size_t binary_load_biases(const struct binary *binary, uint64_t address, uint64_t offset,
                          uint64_t biases[BINARY_BIASES]);

/* Whether the file has these bytes, 4 KB at most, at that offset. */
bool binary_has_bytes(struct binary *binary, uint64_t offset, const void *bytes, size_t size);
