#include "post/text/texts.h"

#include <stdlib.h>
#include <string.h>

#include "names/growing.h"
#include "nrm2/writer.h"

/* Texts with one hash are numbered from 0. Leaves `*number` at the first free number. */
static const char *find(const struct texts *texts, const char *data, size_t size, uint64_t hash,
                        uint64_t *number)
{
    const char *text;
    for (*number = 0; (text = keymap_get(&texts->map, hash, *number)); ++*number) {
        if (!strncmp(text, data, size) && !text[size])
            break;
    }
    return text;
}

const char *texts_add(struct texts *texts, const void *data, size_t size, bool *failed)
{
    size = strnlen(data, size);
    uint64_t hash = nrm2_checksum(data, size), number;
    const char *known = find(texts, data, size, hash, &number);
    if (known)
        return known;
    char *copy = table_add(&texts->map, hash, number, size + 1, failed);
    return copy ? memcpy(copy, data, size) : NULL;
}

bool texts_has(const struct texts *texts, const char *text)
{
    size_t size = strlen(text);
    uint64_t number;
    return find(texts, text, size, nrm2_checksum(text, size), &number);
}

void texts_free(struct texts *texts)
{
    keymap_free(&texts->map, free);
}
