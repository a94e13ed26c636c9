/* A hash table from two numbers to a pointer. A zeroed table is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct keymap {
    struct keymap_slot {
        uint64_t a, b;
        void *value; /* NULL in a free slot */
    } * slots;
    size_t capacity, count;
};

void *keymap_get(const struct keymap *map, uint64_t a, uint64_t b);

/* Adds or replaces. `value` is not NULL. False without memory. */
bool keymap_put(struct keymap *map, uint64_t a, uint64_t b, void *value);

/* Returns the value that it removed, or NULL. */
void *keymap_remove(struct keymap *map, uint64_t a, uint64_t b);

/* The values one by one, and then NULL. `*at` starts at 0; the table must not change meanwhile. */
void *keymap_next(const struct keymap *map, size_t *at);

/* A loop over keymap_next(), with each value as `type *name`. */
#define FOR_EACH_VALUE(type, name, map)               \
    for (size_t at_ = 0, once_ = 1; once_; once_ = 0) \
        for (typeof(type) *(name); ((name) = keymap_next(map, &at_));)

/* Calls `release`, unless that is NULL, on every value. The table is empty afterwards. */
void keymap_free(struct keymap *map, void (*release)(void *value));
