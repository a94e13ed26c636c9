#include "names/keymap.h"

#include <stdlib.h>

static size_t home(const struct keymap *map, uint64_t a, uint64_t b)
{
    uint64_t mixed = a * 0x9E3779B97F4A7C15ull + b;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93ull;
    return (mixed >> 32) & (map->capacity - 1);
}

/* The key's slot, or the free slot where the key belongs. */
static struct keymap_slot *slot_of(const struct keymap *map, uint64_t a, uint64_t b)
{
    size_t at = home(map, a, b);
    while (map->slots[at].value && (map->slots[at].a != a || map->slots[at].b != b))
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

void *keymap_get(const struct keymap *map, uint64_t a, uint64_t b)
{
    return map->count ? slot_of(map, a, b)->value : NULL;
}

static bool make_room(struct keymap *map)
{
    if (2 * map->count < map->capacity)
        return true;
    struct keymap larger = {NULL, map->capacity ? 2 * map->capacity : 16, map->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value)
            *slot_of(&larger, map->slots[i].a, map->slots[i].b) = map->slots[i];
    }
    free(map->slots);
    *map = larger;
    return true;
}

bool keymap_put(struct keymap *map, uint64_t a, uint64_t b, void *value)
{
    if (!make_room(map))
        return false;
    struct keymap_slot *slot = slot_of(map, a, b);
    map->count += !slot->value;
    *slot = (struct keymap_slot){a, b, value};
    return true;
}

void *keymap_remove(struct keymap *map, uint64_t a, uint64_t b)
{
    struct keymap_slot *slot = map->count ? slot_of(map, a, b) : NULL;
    if (!slot || !slot->value)
        return NULL;
    void *value = slot->value;
    /* Later keys of the probe run move into the hole, but never before their home slot. */
    size_t mask = map->capacity - 1, hole = slot - map->slots;
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home(map, map->slots[at].a, map->slots[at].b)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void *keymap_next(const struct keymap *map, size_t *at)
{
    while (*at < map->capacity) {
        void *value = map->slots[(*at)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void keymap_free(struct keymap *map, void (*release)(void *value))
{
    size_t at = 0;
    for (void *value; release && (value = keymap_next(map, &at));)
        release(value);
    free(map->slots);
    *map = (struct keymap){0};
}
