#include "post/text/output.h"

#include "nrm2/util.h"

static const char hex_digits[] = "0123456789abcdef";

void output_open(struct output *out, int fd)
{
    out->at = out->buffer;
    out->fd = fd;
    out->error = 0;
}

int output_flush(struct output *out)
{
    if (!out->error && !write_whole(out->fd, out->buffer, out->at - out->buffer))
        out->error = errno;
    out->at = out->buffer;
    return out->error;
}

void output_bytes(struct output *out, const void *data, size_t size)
{
    for (size_t done = 0; done < size; done += OUTPUT_ROOM)
        out->at =
            mempcpy(output_room(out), (const char *)data + done, MIN(size - done, OUTPUT_ROOM));
}

void output_format(struct output *out, const char *format, ...)
{
    char *at = output_room(out);
    FORMAT_ARGUMENTS(at, OUTPUT_ROOM, format);
    out->at = at + strlen(at);
}

static char *format_eight(char *at, uint64_t value)
{
    uint64_t digits = eight_digits(value) | EIGHT_ZEROS;
    return mempcpy(at, &digits, sizeof digits);
}

char *format_long_decimal(char *at, uint64_t value) /* NOLINT(misc-no-recursion): twice at most */
{
    return format_eight(format_decimal(at, value / 100000000), value % 100000000);
}

char *format_seconds(char *at, uint64_t nanoseconds)
{
    uint64_t fraction = nanoseconds % 1000000000;
    at = format_decimal(at, nanoseconds / 1000000000);
    *at++ = '.';
    *at++ = (char)('0' + fraction / 100000000);
    return format_eight(at, fraction % 100000000);
}

char *format_hex(char *at, uint64_t value)
{
    *at++ = '0';
    *at++ = 'x';
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
        *at++ = hex_digits[value >> shift & 15];
    return at;
}

void output_hex_bytes(struct output *out, const void *data, size_t size)
{
    for (const unsigned char *byte = data; size--; byte++) {
        char *at = output_room(out);
        at[0] = hex_digits[*byte >> 4];
        at[1] = hex_digits[*byte & 15];
        out->at = at + 2;
    }
}

const char *format_grouped(char *to, uint64_t value)
{
    char digits[24], *at = to;
    size_t count = format_decimal(digits, value) - digits;
    for (size_t i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    *at = 0;
    return to;
}

char *format_duration(char *at, uint64_t nanoseconds)
{
    static const char *const units[] = {" us", " ms", " s"};
    if (nanoseconds < 1000)
        return stpcpy(format_decimal(at, nanoseconds), " ns");
    /* Three digits, rounded, which count steps of `step` ns. The first step is 0.01 us. */
    uint64_t step = 10;
    unsigned shift = 0;
    for (; shift < 8 && nanoseconds >= 1000 * step - step / 2; shift++)
        step *= 10;
    at = format_decimal(at, nanoseconds / step + (nanoseconds % step >= step / 2));
    unsigned decimals = 2 - shift % 3;
    if (decimals) {
        memmove(at - decimals + 1, at - decimals, decimals);
        *(at++ - decimals) = '.';
    }
    return stpcpy(at, units[shift / 3]);
}
