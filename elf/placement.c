#include "elf/placement.h"

#include <string.h>
#include <unistd.h>

#include "elf/internal.h"

size_t binary_load_biases(const struct binary *binary, uint64_t address, uint64_t offset,
                          uint64_t biases[BINARY_BIASES])
{
    size_t count = 0;
    for (size_t i = 0; i < binary->segment_count && count < BINARY_BIASES; i++) {
        const GElf_Phdr *segment = &binary->segments[i];
        uint64_t lead = segment->p_offset % getpagesize();
        if (segment->p_type == PT_LOAD &&
            offset - (segment->p_offset - lead) < segment->p_filesz + lead)
            biases[count++] = address - (offset - segment->p_offset + segment->p_vaddr);
    }
    return count;
}

bool binary_has_bytes(struct binary *binary, uint64_t offset, const void *bytes, size_t size)
{
    char own[4096];
    return size <= sizeof own && binary_read(binary, offset, own, size) &&
           !memcmp(own, bytes, size);
}
