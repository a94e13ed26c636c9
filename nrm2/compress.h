/* Compressing and expanding the data of one section. */
#pragma once

#include "nrm2/writer.h"

/* Working memory, made at the first use and kept for the next. Start from a zeroed one. */
struct nrm2_codec {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *expander;
    uint8_t *room;
    size_t room_size;
};

/*
 * The section with its data compressed, which is valid until the codec's next use. It is never
 * larger: without a gain, or without memory, the section stays as it is.
 */
struct nrm2_section nrm2_compress(struct nrm2_codec *codec, struct nrm2_section section);

/* A compressed section's hooks, until the codec's next use; or NULL with ENOMEM or EBADMSG. */
uint64_t *nrm2_expand(struct nrm2_codec *codec, const struct nrm2_section *section);

void nrm2_codec_free(struct nrm2_codec *codec);
