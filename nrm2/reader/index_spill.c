/*
 * The index of each stream's sections, in blocks. The first blocks of a trace stay in memory and
 * the rest go to a temporary file, so that memory does not follow the trace's length. Without such
 * a file they stay in memory too.
 */
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "nrm2/reader/reader.h"
#include "nrm2/temporary.h"

#define BLOCK_SECTIONS 128
#define BLOCK_SIZE (BLOCK_SECTIONS * sizeof(struct nrm2_indexed))
#define KEPT_BLOCKS 64

struct nrm2_block {
    struct nrm2_indexed *sections; /* NULL once they are in the file, */
    uint64_t offset;               /* at this offset */
};

static void put_away(struct nrm2_index_spill *spill, struct nrm2_block *block)
{
    if (spill->full_blocks++ == KEPT_BLOCKS)
        spill->fd = nrm2_temporary_file();
    if (spill->fd < 0 || spill->size + BLOCK_SIZE > spill->size_limit ||
        pwrite(spill->fd, block->sections, BLOCK_SIZE, (off_t)spill->size) != BLOCK_SIZE)
        return;
    free(block->sections);
    *block = (struct nrm2_block){.offset = spill->size};
    spill->size += BLOCK_SIZE;
}

void nrm2_index_spill_open(struct nrm2_index_spill *spill)
{
    /* A write past that limit would kill the caller with SIGXFSZ. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    *spill = (struct nrm2_index_spill){.fd = -1, .size_limit = limit.rlim_cur};
}

bool nrm2_sections_add(struct nrm2_index_spill *spill, struct nrm2_sections *list,
                       struct nrm2_indexed section)
{
    size_t number = list->count / BLOCK_SECTIONS, slot = list->count % BLOCK_SECTIONS;
    struct nrm2_block *blocks =
        slot ? list->blocks : nrm2_grow(list->blocks, number, sizeof *blocks);
    if (!blocks)
        return false;
    list->blocks = blocks;
    struct nrm2_indexed *sections =
        nrm2_grow(slot ? blocks[number].sections : NULL, slot, sizeof *sections);
    if (!sections)
        return false;
    list->newest_time = section.newest_time = MAX(list->newest_time, section.newest_time);
    list->largest = MAX(list->largest, section.expanded_size ?: section.size);
    blocks[number].sections = sections;
    sections[slot] = section;
    if (++list->count % BLOCK_SECTIONS == 0)
        put_away(spill, &blocks[number]);
    return true;
}

bool nrm2_sections_get(const struct nrm2_index_spill *spill, const struct nrm2_sections *list,
                       size_t number, struct nrm2_indexed *section, struct nrm2_damage *why)
{
    const struct nrm2_block *block = &list->blocks[number / BLOCK_SECTIONS];
    size_t slot = number % BLOCK_SECTIONS;
    if (!block->sections)
        return nrm2_read_at(spill->fd, section, sizeof *section,
                            block->offset + slot * sizeof *section, why);
    *section = block->sections[slot];
    return true;
}

bool nrm2_sections_report(struct nrm2_sections *list, size_t number)
{
    if (!list->reported && !(list->reported = calloc(list->count / 8 + 1, 1)))
        return true;
    bool first = !(list->reported[number / 8] >> number % 8 & 1);
    list->reported[number / 8] |= 1u << number % 8;
    return first;
}

void nrm2_sections_free(struct nrm2_sections *list)
{
    for (size_t i = 0; i * BLOCK_SECTIONS < list->count; i++)
        free(list->blocks[i].sections);
    free(list->blocks);
    free(list->reported);
}
