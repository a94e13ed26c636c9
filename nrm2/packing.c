#include "nrm2/packing.h"

#include <string.h>

#include "nrm2/varint.h"

#define SLOT_BITS 7
#define NEW_WORD (1u << SLOT_BITS)

struct part {
    const uint8_t *at, *end;
};

static inline bool get_difference(struct part *part, uint64_t base, uint64_t *value)
{
    uint64_t number = 0;
    for (unsigned shift = 0; part->at < part->end && shift < 64; shift += 7) {
        uint8_t byte = *part->at++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            *value = base + unzigzag(number);
            return true;
        }
    }
    return false;
}

static inline bool get_words(struct part *part, uint64_t *words, size_t count)
{
    if ((size_t)(part->end - part->at) < count * 8)
        return false;
    memcpy(words, part->at, count * 8);
    part->at += count * 8;
    return true;
}

/* The hook's length in words, or 0 if it has none that ends by `end`. */
static inline size_t words_of(const uint64_t *hook, const uint64_t *end)
{
    size_t length = nrm2_word_length(*hook);
    return length >= NRM2_HOOK_HEADER && length % 8 == 0 && length / 8 <= (size_t)(end - hook)
               ? length / 8
               : 0;
}

size_t nrm2_pack(const uint64_t *hooks, size_t size, uint8_t *packed)
{
    /* At worst a word becomes 10 bytes, and every second word is a time. */
    uint8_t *first_time = packed + size / 8 * 10 + sizeof(uint32_t), *times = first_time;
    uint8_t *bodies = packed + sizeof(uint32_t);
    const uint64_t *slots[NEW_WORD] = {0}, *end = hooks + size / 8;
    uint64_t time = 0;
    for (const uint64_t *hook = hooks; hook < end;) {
        uint64_t word = *hook;
        size_t words = words_of(hook, end);
        if (!words)
            return 0;
        unsigned slot = word * 0x9E3779B97F4A7C15ull >> (64 - SLOT_BITS);
        const uint64_t *model = slots[slot] && *slots[slot] == word ? slots[slot] : NULL;
        *bodies++ = model ? slot : slot | NEW_WORD;
        if (!model)
            bodies = mempcpy(bodies, &word, sizeof word);
        times = varint_store(times, zigzag(hook[1] - time));
        time = hook[1];
        if (nrm2_word_type(word) != NRM2_TYPE_VALUES) {
            bodies = mempcpy(bodies, hook + 2, (words - 2) * 8);
        } else {
            for (size_t i = 2; i < words; i++)
                bodies = varint_store(bodies, zigzag(hook[i] - (model ? model[i] : 0)));
        }
        slots[slot] = hook;
        hook += words;
    }
    uint32_t bodies_size = bodies - packed - sizeof bodies_size;
    memcpy(packed, &bodies_size, sizeof bodies_size);
    memmove(bodies, first_time, times - first_time);
    size_t total = (bodies - packed) + (times - first_time);
    return total < size && size % 8 == 0 ? total : 0;
}

static inline bool get_payload(struct part *bodies, uint64_t *hook, size_t words,
                               const uint64_t *model)
{
    if (nrm2_word_type(*hook) != NRM2_TYPE_VALUES)
        return get_words(bodies, hook + 2, words - 2);
    for (size_t i = 2; i < words; i++) {
        if (!get_difference(bodies, model ? model[i] : 0, hook + i))
            return false;
    }
    return true;
}

bool nrm2_unpack(const uint8_t *packed, size_t packed_size, uint64_t *hooks, size_t size)
{
    uint32_t bodies_size;
    if (packed_size < sizeof bodies_size || size % 8)
        return false;
    memcpy(&bodies_size, packed, sizeof bodies_size);
    if (bodies_size > packed_size - sizeof bodies_size)
        return false;
    struct part bodies = {packed + sizeof bodies_size, packed + sizeof bodies_size + bodies_size};
    struct part times = {bodies.end, packed + packed_size};
    const uint64_t *slots[NEW_WORD] = {0}, *end = hooks + size / 8;
    uint64_t time = 0, *hook = hooks;
    while (hook < end && bodies.at < bodies.end) {
        unsigned head = *bodies.at++, slot = head % NEW_WORD;
        const uint64_t *model = head & NEW_WORD ? NULL : slots[slot];
        if (model)
            *hook = *model;
        else if (!(head & NEW_WORD) || !get_words(&bodies, hook, 1))
            return false;
        size_t words = words_of(hook, end);
        if (!words || !get_difference(&times, time, &time) ||
            !get_payload(&bodies, hook, words, model))
            return false;
        hook[1] = time;
        slots[slot] = hook;
        hook += words;
    }
    return hook == end && bodies.at == bodies.end && times.at == times.end;
}
