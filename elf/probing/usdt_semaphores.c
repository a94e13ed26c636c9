#include "elf/probing/usdt_semaphores.h"

#include <unistd.h>

#include "elf/internal.h"

static bool is_writable(const GElf_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_W;
}

static bool holds(const GElf_Phdr *segment, uint64_t address)
{
    return address - segment->p_vaddr < segment->p_filesz;
}

static uint64_t page_of(uint64_t position)
{
    return position / getpagesize();
}

static bool maps_page_of(const GElf_Phdr *segment, uint64_t offset)
{
    return segment->p_type == PT_LOAD && segment->p_filesz &&
           page_of(offset) >= page_of(segment->p_offset) &&
           page_of(offset) <= page_of(segment->p_offset + segment->p_filesz - 1);
}

bool semaphore_locate(const struct binary *binary, uint64_t address, uint64_t *offset)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const GElf_Phdr *segment = &binary->segments[i];
        uint64_t found = address - segment->p_vaddr + segment->p_offset;
        if (is_writable(segment) && holds(segment, address) && found % sizeof(uint16_t) == 0) {
            *offset = found;
            return true;
        }
    }
    return false;
}

bool semaphore_is_miscounted(const struct binary *binary, const struct usdt_probe *probe)
{
    size_t site_mappings = 0, semaphore_mappings = 0;
    for (size_t i = 0; probe->semaphore_offset && i < binary->segment_count; i++) {
        const GElf_Phdr *segment = &binary->segments[i];
        if (!is_writable(segment))
            site_mappings += maps_page_of(segment, probe->offset);
        else if (maps_page_of(segment, probe->semaphore_offset) && !semaphore_mappings++ &&
                 !holds(segment, probe->semaphore_offset + segment->p_vaddr - segment->p_offset))
            return true;
    }
    return site_mappings > 1;
}
