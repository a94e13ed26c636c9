/* Inside elf/: symbol_sources.c and plt.c gather names, and symbols.c makes one table of them. */
#pragma once

#include "elf/internal.h"
#include "elf/symbols/symbols.h"

/* In the order of preference. */
enum visibility {
    VISIBLE_GLOBAL,
    VISIBLE_WEAK,
    VISIBLE_OLD_VERSION,
    VISIBLE_LOCAL
};

struct candidate {
    const char *name;
    uint64_t offset, size;
    uint64_t room;        /* how far it may run, if it has no size */
    uint32_t source_file; /* tells static functions of one name apart; 0 for others */
    uint8_t kind, visibility;
};

struct candidates {
    struct candidate *items;
    size_t count, capacity;
    char **made_names; /* those that are in no string table */
    size_t made_count, made_capacity, made_bytes;
    struct binary *mini_debug_info;
    bool complete, is_go;
};

void gather_symbols(struct binary *binary, struct candidates *candidates);
void gather_plt(struct binary *binary, struct candidates *candidates);
void candidates_add(struct candidates *candidates, const struct candidate *candidate);
void candidates_free(struct candidates *candidates);

/* The first `length` bytes of a name and a suffix, kept with the candidates. May return NULL. */
const char *candidates_make_name(struct candidates *candidates, const char *name, size_t length,
                                 const char *suffix);

/* One ELF symbol table. */
struct symbol_section {
    Elf_Data *entries;
    struct strings names;
};
bool symbol_section_open(struct binary *file, uint32_t type, struct symbol_section *section);

/* Finds data or code. Returns 0, -ENOENT, or -ENOTUNIQ when several addresses have the name. */
int symbol_address(struct binary *binary, const char *name, uint64_t *address);

/* A number for the object file of a local symbol, rising in the table's order. 0 for others. */
uint32_t symbol_source_file(struct binary *binary, const struct symbol *symbol);

/* The next of a function's cold parts after `previous`, which starts as NULL. */
const struct symbol *symbol_next_cold_part(struct binary *binary, const struct symbol *function,
                                           const struct symbol *previous);
