#include "elf/symbols/variables.h"

#include <stdlib.h>

#include "elf/range_map.h"
#include "elf/symbols/symbol_table.h"

struct variables {
    struct variable *items;
    size_t count, capacity;
    struct range_map ranges;
};

static void release(void *data)
{
    struct variables *variables = data;
    range_map_free(&variables->ranges);
    free(variables->items);
    free(variables);
}

static bool gather(struct variables *variables, struct binary *file, uint32_t type)
{
    struct symbol_section table;
    if (!symbol_section_open(file, type, &table))
        return false;
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(table.entries, i, &symbol); i++) {
        const char *name = string_at(table.names, symbol.st_name);
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF || !*name ||
            symbol.st_value + symbol.st_size <= symbol.st_value ||
            !array_reserve(&variables->items, &variables->capacity, variables->count,
                           sizeof *variables->items))
            continue;
        range_map_add(&variables->ranges, symbol.st_value, symbol.st_value + symbol.st_size,
                      variables->count);
        variables->items[variables->count++] =
            (struct variable){name, symbol.st_value, symbol.st_size};
    }
    return true;
}

static bool is_loaded(const struct binary *binary, uint64_t address)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const GElf_Phdr *segment = &binary->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

const struct variable *variable_at(struct binary *binary, uint64_t address)
{
    /* Most locks are on the heap, and need no table to be read. */
    if (!is_loaded(binary, address))
        return NULL;
    struct variables *variables = binary->parts[PART_VARIABLES].data;
    if (!variables &&
        (variables = binary_add_part(binary, PART_VARIABLES, sizeof *variables, release))) {
        if (!gather(variables, binary->debug_file, SHT_SYMTAB) &&
            !gather(variables, binary, SHT_SYMTAB))
            gather(variables, binary, SHT_DYNSYM);
        range_map_seal(&variables->ranges);
    }
    uint32_t index;
    return variables && range_map_find(&variables->ranges, address, &index)
               ? &variables->items[index]
               : NULL;
}
