#include "post/model/folded_functions.h"

#include <stdio.h>
#include <string.h>

#include "names/internal.h"
#include "post/text/escape.h"

#define NAME_SHOWN 200

void warn_of_folded_functions(const struct translator *translator,
                              void (*say)(const char *sentence))
{
    const char *functions[FOLDED_SHOWN], *twins[FOLDED_SHOWN];
    char sentence[2 * NAME_SHOWN + 200];
    size_t count = names_folded(names_of(translator), functions, twins);
    for (size_t i = 0; i < count && i < FOLDED_SHOWN; i++) {
        char function[NAME_SHOWN], twin[NAME_SHOWN], raw[NAME_SHOWN];
        snprintf(raw, sizeof raw, "%.*s", (int)strnlen(twins[i], sizeof raw) - 1, twins[i]);
        snprintf(sentence, sizeof sentence,
                 "%s also stands for %s: the compiler or linker has folded them into one function, "
                 "unless one is an alias",
                 escape_string(function, sizeof function, functions[i]),
                 escape_string(twin, sizeof twin, raw));
        say(sentence);
    }
    if (count > FOLDED_SHOWN) {
        snprintf(sentence, sizeof sentence, "%zu more of the functions were folded with others",
                 count - FOLDED_SHOWN);
        say(sentence);
    }
}
