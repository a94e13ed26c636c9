#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf/internal.h"

#define SEGMENTS_MAX 256
#define NOTE_SEGMENT_MAX (64U << 10)

static Elf_Cmd way_to_read = ELF_C_READ;

void binary_map_files(void)
{
    way_to_read = ELF_C_READ_MMAP_PRIVATE;
}

void binary_release_pages(struct binary *binary, const Elf_Data *data)
{
    size_t size;
    const char *file =
        way_to_read == ELF_C_READ || binary->image ? NULL : elf_rawfile(binary->elf, &size);
    char *bytes = data ? data->d_buf : NULL;
    size_t page = getpagesize(), skipped = -(uintptr_t)bytes % page;
    /* A section that was decompressed is not in the mapping. */
    if (file && bytes >= file && bytes < file + size && data->d_size > skipped)
        madvise(bytes + skipped, (data->d_size - skipped) / page * page, MADV_DONTNEED);
}

bool binary_read(struct binary *binary, uint64_t offset, void *out, size_t size)
{
    if (offset > binary->size || size > binary->size - offset)
        return false;
    if (binary->image) {
        memcpy(out, binary->image + offset, size);
        return true;
    }
    return TEMP_FAILURE_RETRY(pread(binary->fd, out, size, (off_t)offset)) == (ssize_t)size;
}

uint8_t *binary_load(struct binary *binary, uint64_t offset, uint64_t size)
{
    if (!size || size > BINARY_TABLE_MAX || size > binary->size)
        return NULL;
    uint8_t *bytes = malloc(size);
    if (bytes && binary_read(binary, offset, bytes, size))
        return bytes;
    free(bytes);
    return NULL;
}

/*
 * Only object files need more sections than the header's field can count, and libelf would
 * allocate for as many as a sparse file claims.
 */
static bool has_plain_header(struct binary *binary)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (!binary_read(binary, 0, &header, sizeof(header)) ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
        return header.narrow.e_shnum || !header.narrow.e_shoff;
    return header.wide.e_shnum || !header.wide.e_shoff;
}

static bool take_build_id(struct binary *binary, Elf_Data *notes)
{
    GElf_Nhdr note;
    size_t at = 0, name, value;
    while (notes && (at = gelf_getnote(notes, at, &note, &name, &value))) {
        const char *bytes = notes->d_buf;
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) != 0)
            continue;
        binary->build_id_size =
            note.n_descsz < BINARY_BUILD_ID_MAX ? note.n_descsz : BINARY_BUILD_ID_MAX;
        memcpy(binary->build_id, bytes + value, binary->build_id_size);
        return true;
    }
    return false;
}

static void read_build_id(struct binary *binary)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const GElf_Phdr *segment = &binary->segments[i];
        if (segment->p_type != PT_NOTE || segment->p_filesz > NOTE_SEGMENT_MAX)
            continue;
        Elf_Type type = segment->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR;
        if (take_build_id(binary, elf_getdata_rawchunk(binary->elf, (int64_t)segment->p_offset,
                                                       segment->p_filesz, type)))
            return;
    }
    /* A debug file's program headers may still describe the file that it was split from. */
    GElf_Shdr header;
    Elf_Scn *section = binary_section(binary, ".note.gnu.build-id", &header);
    take_build_id(binary, binary_section_data(section, NOTE_SEGMENT_MAX));
}

static int read_headers(struct binary *binary)
{
    if (!has_plain_header(binary))
        return ENOEXEC;
    elf_version(EV_CURRENT);
    binary->elf = binary->image ? elf_memory(binary->image, binary->size)
                                : elf_begin(binary->fd, way_to_read, NULL);
    const GElf_Ehdr *header = gelf_getehdr(binary->elf, &binary->header);
    if (!header || header->e_phnum > SEGMENTS_MAX)
        return ENOEXEC;
    binary->segments = calloc(header->e_phnum + 1, sizeof(*binary->segments));
    if (!binary->segments)
        return ENOMEM;
    for (int i = 0; i < header->e_phnum; i++)
        if (!gelf_getphdr(binary->elf, i, &binary->segments[binary->segment_count++]))
            return ENOEXEC;
    read_build_id(binary);
    return 0;
}

static struct binary *finish_opening(struct binary *binary, int error)
{
    if (!error)
        error = read_headers(binary);
    if (!error)
        return binary;
    binary_close(binary);
    errno = error;
    return NULL;
}

struct binary *binary_open_any(int fd)
{
    if (fd < 0)
        return NULL;
    struct binary *binary = calloc(1, sizeof(*binary));
    if (!binary) {
        close(fd);
        errno = ENOMEM;
        return NULL;
    }
    binary->fd = fd;
    struct stat status;
    if (fstat(fd, &status))
        return finish_opening(binary, errno);
    binary->size = status.st_size;
    return finish_opening(binary, S_ISREG(status.st_mode) ? 0 : ENOEXEC);
}

static struct binary *only_loadable(struct binary *binary)
{
    if (!binary || ((binary->header.e_type == ET_EXEC || binary->header.e_type == ET_DYN) &&
                    binary_segment(binary, PT_LOAD)))
        return binary;
    return finish_opening(binary, ENOEXEC);
}

struct binary *binary_open(int fd)
{
    return only_loadable(binary_open_any(fd));
}

struct binary *binary_open_memory(const void *image, size_t size)
{
    struct binary *binary = calloc(1, sizeof(*binary));
    if (!binary)
        return NULL;
    binary->fd = -1;
    binary->size = size;
    binary->image = malloc(size + 1);
    if (binary->image)
        memcpy(binary->image, image, size);
    return only_loadable(finish_opening(binary, binary->image ? 0 : ENOMEM));
}

struct binary *binary_open_vdso(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes it as a number */
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64) {
        errno = ENOENT;
        return NULL;
    }
    /* The section headers end the image. */
    return binary_open_memory(header,
                              header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    for (int id = 0; id < PART_COUNT; id++)
        binary_drop_part(binary, id);
    binary_close(binary->debug_file);
    binary_close(binary->shared_dwarf);
    elf_end(binary->elf);
    binary_free_unpacked(binary);
    free(binary->origin_root);
    free(binary->origin_path);
    if (binary->fd >= 0)
        close(binary->fd);
    free(binary->image);
    free(binary->segments);
    free(binary);
}

size_t binary_build_id(struct binary *binary, const uint8_t **id)
{
    *id = binary->build_id;
    return binary->build_id_size;
}

void *binary_add_part(struct binary *binary, enum binary_part_id id, size_t size,
                      void (*release)(void *data))
{
    binary->parts[id] = (struct binary_part){calloc(1, size), release};
    return binary->parts[id].data;
}

void binary_drop_part(struct binary *binary, enum binary_part_id id)
{
    struct binary_part *part = &binary->parts[id];
    if (part->data)
        part->release(part->data);
    part->data = NULL;
}

enum debug_problem binary_debug_problem(const struct binary *binary)
{
    if (!binary)
        return DEBUG_FINE;
    return binary_debug_problem(binary->debug_file)     ?: binary_debug_problem(binary->shared_dwarf) ?: binary->problem;
}

bool binary_status(const struct binary *binary, struct stat *status)
{
    return !fstat(binary->fd, status);
}
