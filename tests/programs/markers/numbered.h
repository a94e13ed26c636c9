/* Numbered hooks, whose whole payload follows from the thread and the number. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "nrm2.h"
#include "swtrace.h"

#define NUMBERED_MAJOR 0x77
#define FROM_HANDLER 0x100 /* in the minor code; a handler's hooks have their own numbers */
#define PATTERN_SIZE 4096

/* The minor code. Each but the address hook has the thread and the number as its first values. */
enum shape {
    TWO_VALUES,
    EIGHT_VALUES,
    CLASSIC,
    WITH_BUFFERS,
    ADDRESS,
    LARGEST
};

static inline enum shape shape_of(uint64_t number)
{
    if (number % 5003 == 5002)
        return LARGEST;
    return number % 16 < 12 ? TWO_VALUES : (enum shape)(number % 16 - 11);
}

static inline unsigned char pattern_byte(uint64_t at)
{
    return at * 7 + at / 251;
}

static inline uint64_t buffer_start(uint64_t number, unsigned index)
{
    return (number + 13ull * index) % 2048;
}

static inline uint64_t buffer_size(uint64_t number, unsigned index)
{
    return shape_of(number) == LARGEST ? 2048 : (number / 16 + index) % 70;
}

#define BUFFER(i) (int)buffer_size(n, i), pattern + buffer_start(n, i)
#define BUFFERS4(i) BUFFER(i), BUFFER((i) + 1), BUFFER((i) + 2), BUFFER((i) + 3)
#define SIX 1, 2, 3, 4, 5, 6
#define FORTY_TWO SIX, SIX, SIX, SIX, SIX, SIX, SIX

/* `origin` goes into the minor code, and `pattern` holds the bytes of pattern_byte(). */
static inline void write_shape(enum shape shape, uint32_t origin, uint64_t tid, uint64_t n,
                               const unsigned char *pattern)
{
    uint32_t major = NUMBERED_MAJOR, minor = shape | origin, id = tid, low = n;
    int status = 0;
    errno = EDOM;
    if (shape == TWO_VALUES)
        SWTRACE_HOOK(major, minor, tid, n);
    else if (shape == EIGHT_VALUES)
        SWTRACE_HOOK(major, minor, tid, n, ~n, ~n, ~n, ~n, ~n, ~n);
    else if (shape == CLASSIC)
        status = TraceHook(major, minor, 3, 0, id, low, ~low);
    else if (shape == WITH_BUFFERS)
        status = TraceHook(major, minor, 2, 2, id, low, BUFFER(0), BUFFER(1));
    else if (shape == ADDRESS)
        status = WriteAddressHookEx(major, minor, TRACE_EXIT, (void *)(tid << 32 | n));
    else
        status = TraceHook(major, minor, 128, 16, id, low, FORTY_TWO, FORTY_TWO, FORTY_TWO,
                           BUFFERS4(0), BUFFERS4(4), BUFFERS4(8), BUFFERS4(12));
    if (status || errno != EDOM)
        abort();
}

static inline const unsigned char *the_pattern(void)
{
    static unsigned char pattern[PATTERN_SIZE];
    static int filled;
    for (; filled < PATTERN_SIZE; filled++)
        pattern[filled] = pattern_byte(filled);
    return pattern;
}

static inline bool payload_is_right(const struct nrm2_hook *hook, enum shape shape, uint64_t n)
{
    static const unsigned values[] = {2, 8, 3, 2, 1, 128}, buffers[] = {0, 0, 0, 2, 0, 16};
    bool good = shape <= LARGEST && (!shape || shape == shape_of(n)) &&
                hook->value_count == values[shape] && hook->buffer_count == buffers[shape] &&
                (shape == ADDRESS) == (hook->minor >> 31) &&
                (shape == ADDRESS) == !!(hook->flags & NRM2_HOOK_ADDRESS);
    for (unsigned i = 2; good && i < hook->value_count; i++)
        good = hook->values[i] == (shape == LARGEST   ? (i - 2) % 6 + 1
                                   : shape == CLASSIC ? (uint32_t)~n
                                                      : ~n);
    for (unsigned i = 0; good && i < hook->buffer_count; i++) {
        const struct nrm2_buffer *buffer = &hook->buffers[i];
        good = buffer->size == buffer_size(n, i) &&
               !memcmp(buffer->data, the_pattern() + buffer_start(n, i), buffer->size);
    }
    return good;
}

/* False if the hook is torn. */
static inline bool read_shape(const struct nrm2_hook *hook, uint32_t *tid, uint64_t *n)
{
    enum shape shape = hook->minor & 0xFF;
    if (hook->value_count < (shape == ADDRESS ? 1 : 2))
        return false;
    *tid = shape == ADDRESS ? hook->values[0] >> 32 : hook->values[0];
    *n = shape == ADDRESS ? (uint32_t)hook->values[0] : hook->values[1];
    return payload_is_right(hook, shape, *n);
}
