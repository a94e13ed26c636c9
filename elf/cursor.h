/* Reading numbers from bytes that are not trusted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Reading past the end gives zeros and sets `failed`, so callers check once. */
struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > (uint64_t)(cursor->end - cursor->at)) {
        *cursor = (struct cursor){cursor->end, cursor->end, true};
        return *cursor;
    }
    cursor->at += size;
    return (struct cursor){cursor->at - size, cursor->at, cursor->failed};
}

static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    struct cursor bytes = cursor_take(cursor, size);
    if (!bytes.failed)
        memcpy(&value, bytes.at, size);
    return value;
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_fixed(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && (byte & 0x40) && shift < 57 ? value | ~0ULL << (shift + 7) : value;
    }
    cursor->failed = true;
    return 0;
}
