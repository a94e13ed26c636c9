/* Arrays and tables that grow on demand. Without memory, each function sets `*failed`. */
#pragma once

#include "names/keymap.h"

/* Makes room for item `index` in the array whose pointer is at `array`. New items are zero. */
bool array_extend(void *array, size_t *capacity, size_t index, size_t item_size, bool *failed);

/* Adds a zeroed record of `size` bytes under a key that the table lacks. NULL on failure. */
void *table_add(struct keymap *table, uint64_t a, uint64_t b, size_t size, bool *failed);

/* Finds the record under a key, or else adds a zeroed record. */
void *table_need(struct keymap *table, uint64_t a, uint64_t b, size_t size, bool *failed);
