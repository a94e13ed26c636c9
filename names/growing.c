#include "names/growing.h"

#include <stdlib.h>
#include <string.h>

bool array_extend(void *array, size_t *capacity, size_t index, size_t item_size, bool *failed)
{
    if (index < *capacity)
        return true;
    size_t wanted = index + index / 2 + 1;
    char *items;
    memcpy(&items, array, sizeof items);
    if (!(items = reallocarray(items, wanted, item_size))) {
        *failed = true;
        return false;
    }
    memset(items + *capacity * item_size, 0, (wanted - *capacity) * item_size);
    memcpy(array, &items, sizeof items);
    *capacity = wanted;
    return true;
}

void *table_add(struct keymap *table, uint64_t a, uint64_t b, size_t size, bool *failed)
{
    void *record = calloc(1, size);
    if (record && keymap_put(table, a, b, record))
        return record;
    free(record);
    *failed = true;
    return NULL;
}

void *table_need(struct keymap *table, uint64_t a, uint64_t b, size_t size, bool *failed)
{
    return keymap_get(table, a, b) ?: table_add(table, a, b, size, failed);
}
