/* A trace taken apart into sections, whatever its checksums say, and put together with good ones.
 */
#pragma once

#include <stddef.h>

#include "nrm2/format.h"

#define MOST_SECTIONS 24
#define MOST_WORDS 8192

/*
 * The reader ignores these bytes of a header, so the first header's tell a fuzzer what to do with
 * the trace. A finding thus stays a file that any command can be given.
 */
#define CHOICES_AT offsetof(struct nrm2_section_header, unused_9)
#define CHOICES 3

struct section {
    struct nrm2_section_header header;
    size_t count;
    uint64_t words[MOST_WORDS];
};

struct sections {
    size_t count;
    struct section items[MOST_SECTIONS];
};

/* Stops at the first thing that is no section. */
void sections_read(struct sections *sections, const uint8_t *data, size_t size);

/* Changes packed hooks before they are compressed, and returns their new size. */
typedef size_t spoiler(uint8_t *data, size_t size, size_t room);

/*
 * Returns the size. Sections that find no room are left out, and those with an uncompressed size
 * are compressed. `spoil` may be NULL.
 */
size_t sections_write(const struct sections *sections, uint8_t *data, size_t room, spoiler *spoil);

/* Makes the checksums of a header and of the data behind it match. */
void sections_seal(uint8_t *at, size_t room);
