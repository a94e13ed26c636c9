/* Compressed sections. libelf knows zlib, in ELF's form and in GNU's older one, but not zstd. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "elf/internal.h"

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc 2.36 lacks */
#define GNU_MAGIC "ZLIB"

struct unpacked_section {
    struct unpacked_section *next;
    _Alignas(16) char bytes[];
};

void binary_free_unpacked(struct binary *binary)
{
    for (struct unpacked_section *section; (section = binary->unpacked);) {
        binary->unpacked = section->next;
        free(section);
    }
}

/* The content replaces the compressed bytes in libelf, where libdw finds it too. */
static enum debug_problem unpack_zstd(struct binary *binary, Elf_Scn *section, GElf_Shdr *header,
                                      size_t size)
{
    Elf_Data *data = elf_getdata(section, NULL);
    size_t front = gelf_fsize(binary->elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!data || data->d_size < front)
        return DEBUG_CORRUPT;
    struct unpacked_section *unpacked = malloc(sizeof(*unpacked) + size);
    if (!unpacked)
        return DEBUG_TOO_LARGE;
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header->sh_size = size;
    if (ZSTD_decompress(unpacked->bytes, size, (char *)data->d_buf + front, data->d_size - front) !=
            size ||
        !gelf_update_shdr(section, header)) {
        free(unpacked);
        return DEBUG_CORRUPT;
    }
    unpacked->next = binary->unpacked;
    binary->unpacked = unpacked;
    data->d_buf = unpacked->bytes;
    data->d_size = size;
    data->d_type = header->sh_type == SHT_SYMTAB ? ELF_T_SYM : ELF_T_BYTE;
    return DEBUG_FINE;
}

/* A .zdebug_ section starts with the magic and its size, unless it has been unpacked already. */
static enum debug_problem unpack_gnu(Elf_Scn *section, uint64_t limit)
{
    Elf_Data *data = elf_getdata(section, NULL);
    uint64_t size;
    if (!data || data->d_size < strlen(GNU_MAGIC) + sizeof(size) ||
        memcmp(data->d_buf, GNU_MAGIC, strlen(GNU_MAGIC)) != 0)
        return DEBUG_FINE;
    memcpy(&size, (char *)data->d_buf + strlen(GNU_MAGIC), sizeof(size));
    if (be64toh(size) > limit)
        return DEBUG_TOO_LARGE;
    return elf_compress_gnu(section, 0, 0) < 0 ? DEBUG_CORRUPT : DEBUG_FINE;
}

static enum debug_problem unpack(struct binary *binary, Elf_Scn *section, GElf_Shdr *header,
                                 uint64_t limit)
{
    GElf_Chdr packed;
    if (header->sh_size > limit)
        return header->sh_size > binary->size ? DEBUG_CORRUPT : DEBUG_TOO_LARGE;
    if (!(header->sh_flags & SHF_COMPRESSED))
        return strncmp(binary_section_name(binary, header), ".zdebug_", strlen(".zdebug_")) != 0
                   ? DEBUG_FINE
                   : unpack_gnu(section, limit);
    if (!gelf_getchdr(section, &packed))
        return DEBUG_CORRUPT;
    if (packed.ch_type != ELFCOMPRESS_ZLIB && packed.ch_type != COMPRESSED_BY_ZSTD)
        return DEBUG_UNKNOWN_COMPRESSION;
    if (packed.ch_size > limit)
        return DEBUG_TOO_LARGE;
    if (packed.ch_type == COMPRESSED_BY_ZSTD)
        return unpack_zstd(binary, section, header, packed.ch_size);
    return elf_compress(section, 0, 0) < 0 ? DEBUG_CORRUPT : DEBUG_FINE;
}

Elf_Data *binary_debug_data(struct binary *binary, Elf_Scn *section, uint64_t limit)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS || !header.sh_size)
        return NULL;
    enum debug_problem problem = unpack(binary, section, &header, limit);
    Elf_Data *data = problem ? NULL : binary_section_data(section, limit);
    if (!data)
        binary_note_problem(binary, problem ?: DEBUG_CORRUPT);
    return data;
}
