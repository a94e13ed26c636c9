#include <stdlib.h>
#include <string.h>

#include "elf/range_map.h"
#include "elf/symbols/source_name.h"
#include "elf/symbols/symbol_table.h"

struct detail {
    char *demangled;
    bool demangling_tried;
    uint32_t source_file;
};

struct symbol_table {
    struct candidates candidates; /* owns names */
    struct symbol *symbols;
    struct detail *details; /* one per symbol */
    size_t count;
    const char **aliases;
    struct range_map ranges;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    bool exported = a->visibility <= VISIBLE_WEAK;
    return COMPARE(a->offset, b->offset)
               ?: COMPARE(!a->size, !b->size)
               ?: COMPARE(a->kind == SYMBOL_LABEL, b->kind == SYMBOL_LABEL)
               ?: COMPARE(exported ? 0 : a->visibility, b->visibility <= VISIBLE_WEAK ? 0 : b->visibility)
               /* libc's public names are often weak aliases of global ones with underscores. */
               ?: COMPARE(a->name[0] == '_', b->name[0] == '_')
               ?: COMPARE(a->visibility, b->visibility)
               ?: compare_aliases(a->name, b->name, exported);
}

/* False for the second names that C libraries give to a function: weak, old or reserved ones. */
static bool may_be_own_function(const struct candidate *candidate)
{
    const char *name = candidate->name;
    if (candidate->kind != SYMBOL_FUNCTION || candidate->visibility == VISIBLE_OLD_VERSION ||
        strstr(name, ".localalias"))
        return false;
    return name[0] == '_' ? name[1] == 'Z' || name[1] == 'R'
                          : candidate->visibility != VISIBLE_WEAK;
}

/* Such as glob64 beside glob, which libc has for programs with large files. */
static bool differ_by_64(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return (!strncmp(a, "64", 2) && !strcmp(a + 2, b)) ||
           (!strncmp(b, "64", 2) && !strcmp(a, b + 2));
}

static bool are_peers(const struct candidate *a, const struct candidate *b)
{
    return may_be_own_function(a) && may_be_own_function(b) && !differ_by_64(a->name, b->name);
}

/* Makes one symbol of the candidates at one offset, the best of which is first. */
static void merge(struct symbol_table *table, size_t first, size_t end)
{
    const struct candidates *all = &table->candidates;
    const struct candidate *best = &all->items[first];
    const char **aliases = &table->aliases[first];
    struct symbol symbol = {best->name, best->offset, best->size, best->kind, !best->size,
                            0,          aliases,      0};
    if (symbol.size_is_guessed) {
        uint64_t gap = end < all->count ? all->items[end].offset - best->offset : UINT64_MAX;
        symbol.size = gap < best->room ? gap : best->room;
    }
    for (int peers = 1; peers >= 0; peers--) {
        for (const struct candidate *item = best + 1; item < all->items + end; item++) {
            if (are_peers(best, item) == peers && strcmp(item->name, item[-1].name) != 0 &&
                strcmp(item->name, best->name) != 0)
                aliases[symbol.alias_count++] = item->name;
            if (item->kind == SYMBOL_RESOLVER)
                symbol.kind = SYMBOL_RESOLVER;
        }
        symbol.peer_count = peers ? symbol.alias_count : symbol.peer_count;
    }
    range_map_add(&table->ranges, symbol.offset, symbol.offset + symbol.size, table->count);
    table->details[table->count].source_file = best->source_file;
    table->symbols[table->count++] = symbol;
}

static void build(struct binary *binary, struct symbol_table *table)
{
    struct candidates *all = &table->candidates;
    gather_symbols(binary, all);
    gather_plt(binary, all);
    if (!all->count)
        return;
    table->symbols = calloc(all->count, sizeof(*table->symbols));
    table->details = calloc(all->count, sizeof(*table->details));
    table->aliases = calloc(all->count, sizeof(*table->aliases));
    if (!table->symbols || !table->details || !table->aliases)
        return;
    qsort(all->items, all->count, sizeof(*all->items), compare_candidates);
    uint64_t covered = 0;
    for (size_t first = 0, end = 0; first < all->count; first = end) {
        const struct candidate *best = &all->items[first];
        while (end < all->count && all->items[end].offset == best->offset)
            end++;
        if (best->size || best->offset >= covered) /* and so not a label within a function */
            merge(table, first, end);
        if (best->offset + best->size > covered)
            covered = best->offset + best->size;
    }
    range_map_seal(&table->ranges);
    free(all->items);
    all->items = NULL;
}

static void release(void *data)
{
    struct symbol_table *table = data;
    for (size_t i = 0; i < table->count; i++)
        free(table->details[i].demangled);
    candidates_free(&table->candidates);
    range_map_free(&table->ranges);
    free(table->symbols);
    free(table->details);
    free(table->aliases);
    free(table);
}

static const struct symbol_table *table_of(struct binary *binary)
{
    static const struct symbol_table empty;
    struct symbol_table *table = binary->parts[PART_SYMBOLS].data;
    if (!table && (table = binary_add_part(binary, PART_SYMBOLS, sizeof(*table), release)))
        build(binary, table);
    return table ?: &empty;
}

size_t binary_symbols(struct binary *binary, const struct symbol **symbols)
{
    const struct symbol_table *table = table_of(binary);
    *symbols = table->symbols;
    return table->count;
}

const struct symbol *symbol_at(struct binary *binary, uint64_t offset)
{
    const struct symbol_table *table = table_of(binary);
    uint32_t index;
    return range_map_find(&table->ranges, offset, &index) ? &table->symbols[index] : NULL;
}

static struct detail *detail_of(const struct symbol_table *table, const struct symbol *symbol)
{
    return &table->details[symbol - table->symbols];
}

uint32_t symbol_source_file(struct binary *binary, const struct symbol *symbol)
{
    return detail_of(table_of(binary), symbol)->source_file;
}

static size_t source_length(struct binary *binary, const char *name)
{
    return table_of(binary)->candidates.is_go ? strlen(name) : length_without_clone_suffixes(name);
}

char *symbol_source_name(struct binary *binary, const struct symbol *symbol, size_t index)
{
    const char *name = symbol_name(symbol, index);
    return source_name(name, source_length(binary, name));
}

const char *symbol_readable_name(struct binary *binary, const struct symbol *symbol)
{
    struct detail *detail = detail_of(table_of(binary), symbol);
    if (!detail->demangling_tried && (symbol->name[0] == '_' || strchr(symbol->name, '.')))
        detail->demangled = symbol_source_name(binary, symbol, 0);
    detail->demangling_tried = true;
    return detail->demangled ?: symbol->name;
}

char *symbol_twin(struct binary *binary, const struct symbol *symbol, size_t index)
{
    /* An alias that is no peer is another name for the first. */
    index = index > symbol->peer_count ? 0 : index;
    char *own = symbol->peer_count ? symbol_source_name(binary, symbol, index) : NULL, *twin = NULL;
    for (size_t i = 0; own && !twin && i <= symbol->peer_count; i++) {
        twin = i == index ? NULL : symbol_source_name(binary, symbol, i);
        if (twin && !strcmp(twin, own)) {
            free(twin);
            twin = NULL;
        }
    }
    free(own);
    return twin;
}

char *symbol_noted_name(struct binary *binary, const struct symbol *symbol, size_t index)
{
    const char *name = symbol_name(symbol, index);
    char *twin = symbol_twin(binary, symbol, index);
    char *noted = noted_name(name, source_length(binary, name), twin);
    free(twin);
    return noted;
}

bool binary_has_all_symbols(struct binary *binary)
{
    return table_of(binary)->candidates.complete;
}

static bool has_name_of(const struct symbol *function, const struct symbol *cold_part)
{
    for (size_t i = 0; i <= function->alias_count; i++) {
        const char *name = symbol_name(function, i);
        size_t length = strlen(name);
        if (!strncmp(cold_part->name, name, length) &&
            !strncmp(cold_part->name + length, ".cold", strlen(".cold")))
            return true;
    }
    return false;
}

/* Of several functions with its name, a part belongs to the one from its own source file. */
static bool owns(const struct symbol_table *table, const struct symbol *function,
                 const struct symbol *cold_part)
{
    if (!has_name_of(function, cold_part))
        return false;
    uint32_t part_file = detail_of(table, cold_part)->source_file;
    uint32_t function_file = detail_of(table, function)->source_file;
    for (size_t i = 0; part_file != function_file && i < table->count; i++) {
        const struct symbol *rival = &table->symbols[i];
        if ((function_file || table->details[i].source_file == part_file) && rival != function &&
            has_name_of(rival, cold_part))
            return false;
    }
    return true;
}

const struct symbol *symbol_next_cold_part(struct binary *binary, const struct symbol *function,
                                           const struct symbol *previous)
{
    const struct symbol_table *table = binary->parts[PART_SYMBOLS].data;
    const struct symbol *end = table->symbols + table->count;
    for (const struct symbol *part = previous ? previous + 1 : table->symbols; part < end; part++)
        if (part->kind == SYMBOL_COLD && owns(table, function, part))
            return part;
    return NULL;
}
