#include "loader/probes/globs.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "elf/symbols/demangle.h"

#define ANONYMOUS "(anonymous namespace)::"
#define HASH_LENGTH 9

const char *glob_module_end(const char *text)
{
    const char *at = text + strcspn(text, ":[<(\n");
    /* A set of characters in a module's name has no colon, unlike [abi:cxx11]. */
    while (*at == '[' && at[strcspn(at, ":]\n")] == ']')
        at += 1 + strcspn(at + 1, ":[<(\n");
    return at[0] == ':' && at[1] != ':' ? at : NULL;
}

bool glob_next(const char **list, struct glob *glob)
{
    const char *start = *list, *end = strchrnul(start, '\n');
    if (!*start)
        return false;
    const char *file_end = memchr(start, GLOB_AFTER_FILE, end - start);
    glob->module_is_file = file_end;
    const char *colon = file_end ?: glob_module_end(start), *name = colon ? colon + 1 : start;
    *(char *)mempcpy(glob->module, start, colon ? colon - start : 0) = 0;
    *(char *)mempcpy(glob->name, name, end - name) = 0;
    *list = end + !!*end;
    return true;
}

/* A name such as operator[] matches itself. */
static bool matches(const char *pattern, const char *text)
{
    return !strcmp(pattern, text) || !fnmatch(pattern, text, 0);
}

bool glob_matches_module(const struct glob *glob, const char *path)
{
    const char *module = glob->module, *text = strchr(module, '/') ? path : basename(path);
    bool by_name = !strchr(module, '/');
    if (!*module || !strcmp(module, text))
        return true;
    size_t length = strlen(module);
    if (by_name && !strncmp(module, text, length) && text[length] == '.')
        return true;
    char versioned[FACILITY_GLOBS_MAX + 2];
    snprintf(versioned, sizeof versioned, "%s.*", module);
    return !glob->module_is_file &&
           (matches(module, text) || (by_name && matches(versioned, text)));
}

/*
 * Removes what the source need not write at a call: template arguments and unnamed namespaces, and
 * the hash behind a name that was too long to keep.
 */
static void simplify(char *name)
{
    char *to = name;
    for (const char *from = name; *from;) {
        bool after_word = to > name && (isalnum((unsigned char)to[-1]) || to[-1] == '_');
        bool after_operator = to - name >= 8 && !strncmp(to - 8, "operator", 8);
        if (starts_with(from, ANONYMOUS)) {
            from += strlen(ANONYMOUS);
        } else if (*from == '<' && after_word && !after_operator) {
            size_t depth = 0;
            do
                depth += (*from == '<') - (*from == '>');
            while (*++from && depth);
        } else {
            *to++ = *from++;
        }
    }
    *to = 0;
    if (to - name > HASH_LENGTH && to[-HASH_LENGTH] == '#')
        to[-HASH_LENGTH] = 0;
}

static bool matches_source_name(const char *pattern, const char *name)
{
    if (matches(pattern, name))
        return true;
    char *simple = strpbrk(name, "<(#") ? strdup(name) : NULL;
    if (simple)
        simplify(simple);
    bool found = simple && matches(pattern, simple);
    free(simple);
    return found;
}

/* Takes over `name`, which may be NULL. */
static bool matches_made_name(const char *pattern, char *name)
{
    bool found = name && matches_source_name(pattern, name);
    free(name);
    return found;
}

bool glob_matches_name(const char *pattern, struct binary *binary, const struct symbol *function,
                       size_t index)
{
    const char *symbol = symbol_name(function, index);
    if (matches(pattern, symbol))
        return true;
    if (*symbol != '_' && !strchr(symbol, '.'))
        return false;
    /* Other tools print ABI tags, and a clone's suffix behind its demangled name. */
    if (strstr(pattern, "[abi:")) {
        char *untagged = strdupa(pattern);
        remove_abi_tags(untagged);
        pattern = untagged;
    }
    return (index ? matches_made_name(pattern, symbol_source_name(binary, function, index))
                  : matches_source_name(pattern, symbol_readable_name(binary, function))) ||
           (strchr(pattern, '.') && strchr(symbol, '.') &&
            matches_made_name(pattern, demangle(symbol, false)));
}

bool glob_matches_function(const char *name, struct binary *binary, const struct symbol *function)
{
    for (size_t i = 0; i <= function->alias_count; i++) {
        if (glob_matches_name(name, binary, function, i))
            return true;
    }
    return false;
}

static bool globs_match_name(const char *list, const char *path, struct binary *binary,
                             const struct symbol *function, size_t index)
{
    for (struct glob glob; glob_next(&list, &glob);) {
        if (glob_matches_module(&glob, path) &&
            glob_matches_name(glob.name, binary, function, index))
            return true;
    }
    return false;
}

bool globs_match(const char *list, const char *path, struct binary *binary,
                 const struct symbol *function)
{
    for (size_t i = 0; i <= function->alias_count; i++) {
        if (globs_match_name(list, path, binary, function, i))
            return true;
    }
    return false;
}

int function_wanted_name(const struct facility_settings *settings, const char *path,
                         struct binary *binary, const struct symbol *function)
{
    /* Leaving out one of several folded functions does not leave out the others. */
    size_t count = 1 + function->alias_count;
    if (globs_match(settings->no_functions, path, binary, function)) {
        char *twin = symbol_twin(binary, function, 0);
        count = twin ? 1 + function->peer_count : 0;
        free(twin);
    }
    for (size_t i = 0; i < count; i++) {
        if ((!*settings->functions ||
             globs_match_name(settings->functions, path, binary, function, i)) &&
            !globs_match_name(settings->no_functions, path, binary, function, i))
            return (int)i;
    }
    return -1;
}
