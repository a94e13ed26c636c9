/* Numbers as unsigned LEB128: seven bits in each byte, lowest first, and a bit for "more". */
#pragma once

#include <stdint.h>

#define VARINT_MAX 10 /* bytes */

/* Returns the end of what it stored. */
static inline void *varint_store(void *to, uint64_t number)
{
    uint8_t *at = to;
    for (; number >= 0x80; number >>= 7)
        *at++ = number | 0x80;
    *at = number;
    return at + 1;
}

/* Moves the sign to the lowest bit, so that small differences of either sign take few bytes. */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}
