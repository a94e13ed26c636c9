/*
 * libswtrace.a is one object, so nearly all of its code lies in one piece, between functions with
 * its prefix. Its constructors and destructors lie elsewhere, and are known by their source files.
 */
#include "elf/probing/marker_code.h"

#include <fnmatch.h>
#include <string.h>

#include "elf/symbols/symbol_table.h"

/* The inline functions of swtrace.h end in "_", and are compiled with the program. */
static bool has_prefix(const char *name)
{
    size_t length = strcspn(name, ".");
    return !strncmp(name, "swtrace_", strlen("swtrace_")) && name[length - 1] != '_';
}

/*
 * A version script can make the exported functions local, and a linker may then list them under
 * another file.
 */
static bool is_exported(const char *name)
{
    return has_prefix(name) || !fnmatch("[A-Z_]*", name, 0);
}

void binary_marker_code(struct binary *binary, struct marker_code *code)
{
    const struct symbol *symbols, *first = NULL, *last = NULL;
    bool has_copy = false;
    *code = (struct marker_code){0};
    for (size_t i = 0, count = binary_symbols(binary, &symbols); i < count; i++) {
        if (symbols[i].kind != SYMBOL_FUNCTION || !has_prefix(symbols[i].name) ||
            strchr(symbols[i].name, '$')) /* mold's name for an entry of the PLT */
            continue;
        first = first ?: &symbols[i];
        last = &symbols[i];
        has_copy |= !strcmp(symbols[i].name, "swtrace_hook_short");
    }
    if (!has_copy)
        return;
    code->start = first->offset;
    code->end = last->offset + last->size;
    for (const struct symbol *symbol = first; symbol <= last; symbol++) {
        uint32_t file = is_exported(symbol->name) ? 0 : symbol_source_file(binary, symbol);
        if (file && (!code->first_file || file < code->first_file))
            code->first_file = file;
        if (file > code->last_file)
            code->last_file = file;
    }
}

bool is_marker_code(struct binary *binary, const struct marker_code *code,
                    const struct symbol *symbol)
{
    uint32_t file = symbol_source_file(binary, symbol);
    /* A single file means that the archive was stripped of its files' names. */
    return (symbol->offset >= code->start && symbol->offset < code->end) ||
           (code->first_file < code->last_file && file >= code->first_file &&
            file <= code->last_file);
}
