#include "names/probe_pairs.h"

#include <string.h>

static const char *const probe_words[][8] = {
    [PROBE_BEGINS] = {"start", "begin", "entry", "enter"},
    [PROBE_ENDS] = {"done", "end", "return", "exit", "stop", "finish", "leave"},
};

static bool has_partner(char *name, char *word, enum probe_role role, probe_exists *exists,
                        const void *context)
{
    for (const char *const *other = probe_words[role]; *other; other++) {
        stpcpy(word, *other);
        if (exists(context, name))
            return true;
    }
    return false;
}

enum probe_role probe_role(char *name, probe_exists *exists, const void *context)
{
    char *word = strchr(name, 0);
    while (word > name && !strchr("_-:", word[-1]))
        word--;
    for (enum probe_role role = PROBE_BEGINS; role <= PROBE_ENDS; role++) {
        for (const char *const *known = probe_words[role]; *known; known++) {
            if (strcmp(word, *known) != 0)
                continue;
            if (!has_partner(name, word, role == PROBE_ENDS ? PROBE_BEGINS : PROBE_ENDS, exists,
                             context))
                return PROBE_ALONE;
            while (word > name && strchr("_-:", word[-1]))
                word--;
            *word = 0;
            return word > name ? role : PROBE_ALONE;
        }
    }
    return PROBE_ALONE;
}
