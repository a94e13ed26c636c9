#include "remote/wire.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* No text contains this marker, so whatever a shell prints can be told from a frame. */
static const char marker[] = {0, (char)0xF5, 'S', 'W'};

static const char signal_codes[] = {
    [SIGHUP] = 'H', [SIGINT] = 'I', [SIGTERM] = 'T', [SIGUSR1] = 'U'};

size_t wire_pack(char *to, enum wire_type type, const void *data, size_t size)
{
    char *at = mempcpy(to, marker, sizeof marker);
    *at++ = (char)type;
    *at++ = (char)(size & 0xFF);
    *at++ = (char)(size >> 8);
    if (size)
        memcpy(at, data, size);
    return WIRE_HEADER + size;
}

bool wire_read(struct wire_reader *reader, int fd)
{
    reader->end -= reader->start;
    memmove(reader->bytes, reader->bytes + reader->start, reader->end);
    reader->start = 0;
    ssize_t got = read(fd, reader->bytes + reader->end, sizeof reader->bytes - reader->end);
    if (got > 0)
        reader->end += got;
    return got > 0 || (got < 0 && (errno == EINTR || errno == EAGAIN));
}

bool wire_next(struct wire_reader *reader, struct frame *frame)
{
    const char *at = reader->bytes + reader->start;
    size_t left = reader->end - reader->start;
    if (memcmp(at, marker, left < sizeof marker ? left : sizeof marker) != 0) {
        const char *next = memchr(at + 1, *marker, left - 1);
        *frame = (struct frame){WIRE_NOISE, next ? (size_t)(next - at) : left, at};
        reader->start += frame->size;
        return true;
    }
    if (left < WIRE_HEADER)
        return false;
    const unsigned char *fields = (const unsigned char *)at + sizeof marker;
    *frame = (struct frame){fields[0], fields[1] | fields[2] << 8, at + WIRE_HEADER};
    if (left < WIRE_HEADER + frame->size)
        return false;
    reader->start += WIRE_HEADER + frame->size;
    return true;
}

char *wire_text(const struct frame *frame, char *text, size_t room)
{
    size_t size = frame->size < room ? frame->size : room - 1;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(iscntrl((unsigned char)frame->data[i]) ? '?' : frame->data[i]);
    text[size] = 0;
    return text;
}

char wire_signal_code(int signal)
{
    return (char)((size_t)signal < sizeof signal_codes ? signal_codes[signal] : 0);
}

int wire_signal_number(char code)
{
    const char *found = memchr(signal_codes, code, sizeof signal_codes);
    return found ? (int)(found - signal_codes) : 0;
}
