#include "elf/symbols/source_name.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "elf/internal.h"
#include "elf/symbols/demangle.h"

#define WORD_MAX 32

/* What follows a dot. The last ones name the versions that the attribute target_clones makes. */
static bool is_clone_word(const char *word, size_t length)
{
    static const char *const words[] = {
        "cold",   "part",        "isra",       "constprop", "lto_priv", "llvm", "__uniq",
        "__part", "specialized", "localalias", "clone",     "default",  "avx*", "sse*",
        "ssse3",  "arch_*",      "popcnt",     "fma*",      "bmi*",     "aes",  "pclmul"};
    char text[WORD_MAX];
    if (length >= sizeof text)
        return false;
    *(char *)mempcpy(text, word, length) = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!fnmatch(words[i], text, 0))
            return true;
    }
    return false;
}

size_t length_without_clone_suffixes(const char *symbol)
{
    size_t length = strlen(symbol);
    /* A number also tells apart static functions of one name, but it may belong to a suffix that
       stays, as in main._omp_fn.0. So it goes only with the word before it, or when it is alone. */
    size_t kept = length;
    for (const char *dot; (dot = memrchr(symbol, '.', length)) && dot > symbol;) {
        size_t word = symbol + length - (dot + 1);
        bool is_number = word && strspn(dot + 1, "0123456789") == word;
        if (!is_number && !is_clone_word(dot + 1, word))
            return kept;
        length = dot - symbol;
        kept = is_number ? kept : length;
    }
    return length;
}

char *source_name(const char *symbol, size_t length)
{
    char *plain = strndup(symbol, length), *demangled = plain ? demangle(plain, false) : NULL;
    if (!demangled)
        return plain;
    free(plain);
    return demangled;
}

char *noted_name(const char *symbol, size_t length, const char *twin)
{
    char *name = source_name(symbol, length), *noted;
    const char *suffixes = symbol + length;
    if (!name || (!*suffixes && !twin))
        return name;
    if (asprintf(&noted, "%s%s%s%s%s%s%s", name, *suffixes ? NOTE_CLONE : "", suffixes,
                 *suffixes ? "]" : "", twin ? NOTE_FOLDED : "", twin ?: "", twin ? "]" : "") < 0)
        return name;
    free(name);
    return noted;
}

bool is_split_part(const char *symbol)
{
    return strstr(symbol + length_without_clone_suffixes(symbol), ".part.");
}
