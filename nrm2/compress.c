#include "nrm2/compress.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "nrm2/packing.h"

/* The drain compresses between two looks at the lanes, and higher levels gain little. */
#define LEVEL 1

static bool make_room(struct nrm2_codec *codec, size_t size)
{
    if (size > codec->room_size) {
        free(codec->room);
        codec->room = malloc(size);
        codec->room_size = codec->room ? size : 0;
    }
    return codec->room;
}

struct nrm2_section nrm2_compress(struct nrm2_codec *codec, struct nrm2_section section)
{
    if (!section.size || !make_room(codec, section.size + nrm2_packing_room(section.size)) ||
        (!codec->compressor && !(codec->compressor = ZSTD_createCCtx())))
        return section;
    uint8_t *frame = codec->room, *packed = frame + section.size;
    size_t packed_size = nrm2_pack(section.data, section.size, packed);
    size_t size =
        ZSTD_compressCCtx(codec->compressor, frame, section.size - 1,
                          packed_size ? packed : section.data, packed_size ?: section.size, LEVEL);
    if (ZSTD_isError(size))
        return section;
    size_t least = nrm2_least_stored(section.size);
    if (size < least) {
        memset(frame + size, 0, least - size);
        size = least;
    }
    section.packing = packed_size ? NRM2_PACKING_DELTAS : NRM2_PACKING_NONE;
    section.expanded_size = section.size;
    section.data = frame;
    section.size = size;
    return section;
}

uint64_t *nrm2_expand(struct nrm2_codec *codec, const struct nrm2_section *section)
{
    size_t wanted = section->expanded_size;
    errno = ENOMEM;
    if (!make_room(codec, 2 * wanted) ||
        (!codec->expander && !(codec->expander = ZSTD_createDCtx())))
        return NULL;
    /* zstd would also take its formats from before 1.0, whose decoders make allocations. */
    errno = EBADMSG;
    if (section->size < 4 || memcmp(section->data, &(uint32_t){ZSTD_MAGICNUMBER}, 4) != 0)
        return NULL;
    /* In one call zstd writes only to the room that it is given, whatever the frame claims. */
    uint64_t *hooks = (uint64_t *)codec->room;
    uint8_t *content = section->packing ? codec->room + wanted : codec->room;
    size_t size = ZSTD_findFrameCompressedSize(section->data, section->size);
    if (!ZSTD_isError(size))
        size = ZSTD_decompressDCtx(codec->expander, content, wanted, section->data, size);
    if (ZSTD_isError(size))
        return NULL;
    return (section->packing ? nrm2_unpack(content, size, hooks, wanted) : size == wanted) ? hooks
                                                                                           : NULL;
}

void nrm2_codec_free(struct nrm2_codec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->expander);
    free(codec->room);
    *codec = (struct nrm2_codec){0};
}
