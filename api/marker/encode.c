#include "api/marker/encode.h"

static size_t add_buffer(struct piece *pieces, struct buffer_ends *ends,
                         const struct probe_buffer *buffer)
{
    const unsigned char *bytes = (const void *)(uintptr_t)buffer->address;
    uint64_t whole = buffer->size / 8, rest = buffer->size % 8;
    *ends = (struct buffer_ends){buffer->size, 0};
    for (uint64_t i = 0; i < rest; i++)
        ends->tail |= (uint64_t)bytes[8 * whole + i] << 8 * i;
    pieces[0] = (struct piece){&ends->size, 1};
    pieces[1] = (struct piece){bytes, whole};
    pieces[2] = (struct piece){&ends->tail, rest != 0};
    return 8 + nrm2_padded(buffer->size);
}

void swtrace_encode(struct encoded *encoded, const struct hook *hook, bool wide)
{
    struct piece *pieces = encoded->pieces, *next = pieces + 3;
    uint32_t length = NRM2_HOOK_HEADER + 8 * hook->value_count + (hook->buffer_count ? 8 : 0);
    for (size_t i = 0; i < hook->buffer_count; i++, next += 3)
        length += add_buffer(next, &encoded->ends[i], &hook->buffers[i]);

    uint64_t *word = encoded->words;
    uint32_t mark = 0;
    if (hook->kind == PROBE_ADDRESS_HOOK) {
        *word = values_word(NRM2_MAJOR_BOOK, NRM2_BOOK_ADDRESS, 0);
        word += 2;
        mark = NRM2_HOOK_HEADER;
    }
    *word = nrm2_word(length, hook->buffer_count ? NRM2_TYPE_MIXED : NRM2_TYPE_VALUES, hook->major,
                      hook->minor);
    word += 2;
    if (hook->buffer_count)
        *word++ = hook->value_count;
    encoded->thread[0] = values_word(NRM2_MAJOR_BOOK, NRM2_BOOK_THREAD, 1);
    encoded->caller[0] = values_word(NRM2_MAJOR_BOOK, NRM2_BOOK_CALLER, 1);
    encoded->caller[2] = hook->caller;
    pieces[0] = (struct piece){encoded->thread, 3};
    pieces[1] = (struct piece){encoded->words, word - encoded->words};
    pieces[2] = (struct piece){hook->values, hook->value_count};
    *next = (struct piece){encoded->caller, wide && hook->caller ? 3 : 0};
    encoded->length = mark + length + 8 * next->words;
    encoded->end = next + 1;
}
