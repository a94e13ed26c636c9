#include "nrm2/nearest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Twice the edit distance, letter case aside. A name that contains `wrong` counts as near. */
static unsigned distance(const char *wrong, const char *name)
{
    size_t length = strnlen(name, NEAREST_LENGTH - 1);
    unsigned row[NEAREST_LENGTH];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; wrong[i] && i < NEAREST_LENGTH; i++) {
        unsigned diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            unsigned change = diagonal + (tolower((unsigned char)wrong[i]) !=
                                          tolower((unsigned char)name[j - 1]));
            diagonal = row[j];
            row[j] = MIN(change, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return strlen(wrong) > 2 && strcasestr(name, wrong) ? MIN(2 * row[length], 3) : 2 * row[length];
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    unsigned far = distance(nearest->wrong, name), at = 0;
    for (; at < nearest->count && nearest->distances[at] <= far; at++) {
        if (!strncmp(nearest->names[at], name, NEAREST_LENGTH - 1))
            return;
    }
    if (at == NEAREST_NAMES)
        return;
    nearest->count = MIN(nearest->count + 1, NEAREST_NAMES);
    for (unsigned i = nearest->count - 1; i > at; i--) {
        nearest->distances[i] = nearest->distances[i - 1];
        memcpy(nearest->names[i], nearest->names[i - 1], NEAREST_LENGTH);
    }
    nearest->distances[at] = far;
    snprintf(nearest->names[at], NEAREST_LENGTH, "%s", name);
}

const char *nearest_names(struct nearest *nearest)
{
    char *end = nearest->text;
    *end = 0;
    for (unsigned i = 0; i < nearest->count; i++)
        end = stpcpy(stpcpy(end, !i                        ? ""
                                 : i + 1 == nearest->count ? " or "
                                                           : ", "),
                     nearest->names[i]);
    return nearest->text;
}
