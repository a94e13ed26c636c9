#include "tests/fuzz/sections.h"

#include <string.h>
#include <zstd.h>

#include "nrm2/compress.h"
#include "nrm2/packing.h"

#define HEADER sizeof(struct nrm2_section_header)

static void take_hooks(struct section *section, const uint8_t *data)
{
    static struct nrm2_codec codec;
    const struct nrm2_section_header *header = &section->header;
    struct nrm2_section stored = {.data = data,
                                  .size = header->data_size,
                                  .expanded_size = header->uncompressed_size,
                                  .packing = header->packing};
    size_t size = stored.expanded_size ?: stored.size;
    const void *hooks = size > sizeof section->words ? NULL
                        : stored.expanded_size       ? nrm2_expand(&codec, &stored)
                                                     : (const void *)data;
    section->count = hooks ? size / 8 : 0;
    if (hooks)
        memcpy(section->words, hooks, size);
}

void sections_read(struct sections *sections, const uint8_t *data, size_t size)
{
    for (sections->count = 0; sections->count < MOST_SECTIONS && size >= HEADER;) {
        struct section *section = &sections->items[sections->count];
        memcpy(&section->header, data, HEADER);
        size_t stored = section->header.data_size;
        if (memcmp(data, NRM2_MAGIC, strlen(NRM2_MAGIC)) != 0 || stored > size - HEADER)
            return;
        take_hooks(section, data + HEADER);
        sections->count++;
        data += HEADER + stored;
        size -= HEADER + stored;
    }
}

void sections_seal(uint8_t *at, size_t room)
{
    struct nrm2_section_header header;
    memcpy(&header, at, HEADER);
    header.header_checksum = header.data_checksum = 0;
    if (header.version && header.data_size <= room - HEADER)
        header.data_checksum = nrm2_checksum(at + HEADER, header.data_size);
    if (header.version)
        header.header_checksum = nrm2_checksum(&header, HEADER);
    memcpy(at, &header, HEADER);
}

/* Not nrm2_compress(), which leaves small sections alone and has no place for `spoil`. */
static const void *compress(const struct section *section, struct nrm2_section_header *header,
                            spoiler *spoil)
{
    static uint8_t content[4 * sizeof section->words], frame[ZSTD_COMPRESSBOUND(sizeof content)];
    size_t whole = 8 * section->count;
    size_t size = header->packing ? nrm2_pack(section->words, whole, content) : 0;
    header->packing = size ? NRM2_PACKING_DELTAS : NRM2_PACKING_NONE;
    if (!size)
        memcpy(content, section->words, size = whole);
    else if (spoil)
        size = spoil(content, size, whole > size ? whole : size);
    header->uncompressed_size = whole;
    header->data_size = ZSTD_compress(frame, sizeof frame, content, size, 1);
    return frame;
}

size_t sections_write(const struct sections *sections, uint8_t *data, size_t room, spoiler *spoil)
{
    size_t size = 0;
    for (size_t i = 0; i < sections->count; i++) {
        const struct section *section = &sections->items[i];
        struct nrm2_section_header header = section->header;
        header.data_size = 8 * section->count;
        header.sequence = i;
        header.uncompressed_size *= header.version && section->count;
        const void *stored =
            header.uncompressed_size ? compress(section, &header, spoil) : section->words;
        if (HEADER + header.data_size > room - size)
            break;
        memcpy(data + size, &header, HEADER);
        memcpy(data + size + HEADER, stored, header.data_size);
        sections_seal(data + size, room - size);
        size += HEADER + header.data_size;
    }
    return size;
}
