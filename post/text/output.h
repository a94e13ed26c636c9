/* Buffered output, with numbers formatted by hand: printf would take most of a listing's time. */
#pragma once

#include <stdint.h>
#include <string.h>

#define OUTPUT_SIZE (64 << 10)
#define OUTPUT_ROOM 256

struct output {
    char *at;
    int fd;
    int error; /* the errno of the first failed write; nothing is written after it */
    char buffer[OUTPUT_SIZE + OUTPUT_ROOM];
};

void output_open(struct output *out, int fd);
int output_flush(struct output *out); /* returns `error` */

/*
 * Where up to OUTPUT_ROOM bytes may be stored. The caller then moves `at` past the bytes that
 * count.
 */
static inline char *output_room(struct output *out)
{
    if (__builtin_expect(out->at > out->buffer + OUTPUT_SIZE, 0))
        output_flush(out);
    return out->at;
}

static inline void output_char(struct output *out, char c)
{
    char *at = output_room(out);
    *at = c;
    out->at = at + 1;
}

/* For the program's own words, of at most OUTPUT_ROOM bytes. Traced text goes through escape.h. */
static inline void output_words(struct output *out, const char *words)
{
    out->at = mempcpy(output_room(out), words, strlen(words));
}

/* Any number of bytes, as they are. */
void output_bytes(struct output *out, const void *data, size_t size);

void output_format(struct output *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Each stores at most 24 bytes at `at`, possibly past the end that it returns. */
char *format_hex(char *at, uint64_t value);            /* with 0x */
char *format_seconds(char *at, uint64_t nanoseconds);  /* with nine decimals */
char *format_duration(char *at, uint64_t nanoseconds); /* for people: 950 ns, 12.3 us, 1.50 s */
char *format_long_decimal(char *at, uint64_t value);

/* The digits of a value below 100,000,000, one in each byte, as they lie in memory. */
static inline uint64_t eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007F;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000F000F000F000F;
    return tens | (twos - 10 * tens) << 8;
}
#define EIGHT_ZEROS 0x3030303030303030ull

static inline char *format_decimal(char *at, uint64_t value)
{
    if (value < 10) {
        *at = (char)('0' + value);
        return at + 1;
    }
    if (value >= 100000000)
        return format_long_decimal(at, value);
    uint64_t digits = eight_digits(value);
    unsigned zeros = __builtin_ctzll(digits | 1ull << 56) / 8;
    digits = (digits | EIGHT_ZEROS) >> 8 * zeros;
    memcpy(at, &digits, sizeof digits);
    return at + 8 - zeros;
}

static inline void output_decimal(struct output *out, uint64_t value)
{
    out->at = format_decimal(output_room(out), value);
}

static inline void output_hex(struct output *out, uint64_t value)
{
    out->at = format_hex(output_room(out), value);
}

/* Two hexadecimal digits for each byte. */
void output_hex_bytes(struct output *out, const void *data, size_t size);

/* 1234567 as "1,234,567", for sentences. The result lasts until the end of the caller's block. */
#define GROUPED(value) format_grouped((char[32]){0}, value)
const char *format_grouped(char *to, uint64_t value);

/* format_duration() and format_seconds() as strings, which last until the end of the block. */
#define DURATION(nanoseconds) format_string(format_duration, (char[32]){0}, nanoseconds)
#define SECONDS(nanoseconds) format_string(format_seconds, (char[32]){0}, nanoseconds)
static inline const char *format_string(char *(*format)(char *, uint64_t), char *to, uint64_t value)
{
    *format(to, value) = 0;
    return to;
}
