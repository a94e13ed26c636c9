/*
 * NRM2_PACKING_DELTAS: hooks as small differences, which zstd takes several times faster than whole
 * words, and makes smaller. docs/internals/format.md describes the bytes.
 */
#pragma once

#include <stddef.h>

#include "nrm2/format.h"

/* The room that nrm2_pack() works in. */
static inline size_t nrm2_packing_room(size_t size)
{
    return 2 * size + 16;
}

/* Returns the packed size, or 0 if these are not whole hooks or would not get smaller. */
size_t nrm2_pack(const uint64_t *hooks, size_t size, uint8_t *packed);

/* False unless the bytes, which may be any, give exactly `size` bytes of hooks. */
bool nrm2_unpack(const uint8_t *packed, size_t packed_size, uint64_t *hooks, size_t size);
