/* What tells one binary from another when they have no build ID. */
#pragma once

#include "elf/binary.h"

/*
 * A hash of the file's size, its time of modification and samples of its contents, so it is quick
 * for a file of any size. The highest bit is always set.
 */
uint64_t binary_fingerprint(struct binary *binary);
