/* A binary trie in which only the bits that tell keys apart have a node. */
#include "names/shared_map.h"

#include <stdlib.h>
#include <string.h>

struct shared_map {
    size_t users;
    size_t *uses;         /* of a leaf, or NULL */
    uint64_t first, last; /* the keys below this node; a leaf has a single key */
    /* The lower and the upper half, neither empty. A leaf has its value here. */
    struct shared_map *halves[];
};

#define HALVES (2 * sizeof(struct shared_map *))

static bool is_leaf(const struct shared_map *node)
{
    return node->first == node->last;
}

static bool branches_to(const struct shared_map *node, uint64_t key)
{
    return node && !is_leaf(node) && key >= node->first && key <= node->last;
}

static bool half_of(const struct shared_map *node, uint64_t key)
{
    return key - node->first > (node->last - node->first) / 2;
}

static struct shared_map *branch_new(uint64_t first, uint64_t last,
                                     struct shared_map *const halves[2])
{
    struct shared_map *node = malloc(sizeof *node + HALVES);
    if (node) {
        *node = (struct shared_map){1, NULL, first, last};
        memcpy(node->halves, halves, HALVES);
    }
    return node;
}

struct shared_map *shared_map_copy(struct shared_map *map)
{
    if (map)
        map->users++;
    return map;
}

void shared_map_free(struct shared_map *map)
{
    if (!map || --map->users)
        return;
    for (int half = 0; half < 2 && !is_leaf(map); half++)
        shared_map_free(map->halves[half]);
    if (map->uses)
        --*map->uses;
    free(map);
}

const void *shared_map_get(const struct shared_map *map, uint64_t key)
{
    while (branches_to(map, key))
        map = map->halves[half_of(map, key)];
    return map && map->first == key ? map->halves : NULL;
}

const void *shared_map_from(const struct shared_map *map, uint64_t key)
{
    if (!map || map->last < key)
        return NULL;
    if (is_leaf(map))
        return map->halves;
    return shared_map_from(map->halves[0], key) ?: shared_map_from(map->halves[1], key);
}

/* Makes a branch this map's own. */
static bool make_own(struct shared_map **place)
{
    struct shared_map *node = *place;
    if (node->users == 1)
        return true;
    struct shared_map *own = branch_new(node->first, node->last, node->halves);
    if (!own)
        return false;
    node->users--;
    node->halves[0]->users++;
    node->halves[1]->users++;
    *place = own;
    return true;
}

void *shared_map_put(struct shared_map **map, uint64_t key, size_t size, size_t *uses)
{
    for (; branches_to(*map, key); map = &(*map)->halves[half_of(*map, key)]) {
        if (!make_own(map))
            return NULL;
    }
    struct shared_map *old = *map, *leaf = calloc(1, sizeof *leaf + size);
    if (!leaf)
        return NULL;
    *leaf = (struct shared_map){1, uses, key, key};
    if (uses)
        ++*uses;
    if (!old || old->first == key) {
        *map = leaf;
        shared_map_free(old);
        return leaf->halves;
    }
    uint64_t below = UINT64_MAX >> __builtin_clzll(key ^ old->first);
    struct shared_map *halves[] = {key < old->first ? leaf : old, key < old->first ? old : leaf};
    struct shared_map *branch = branch_new(key & ~below, key | below, halves);
    if (!branch)
        shared_map_free(leaf);
    *map = branch ?: old;
    return branch ? leaf->halves : NULL;
}

bool shared_map_remove(struct shared_map **map, uint64_t first, uint64_t last)
{
    if (!*map || (*map)->last < first || (*map)->first > last)
        return true;
    if ((*map)->first >= first && (*map)->last <= last) {
        shared_map_free(*map);
        *map = NULL;
        return true;
    }
    if (!make_own(map))
        return false;
    struct shared_map *node = *map, **halves = node->halves;
    bool done =
        shared_map_remove(&halves[0], first, last) && shared_map_remove(&halves[1], first, last);
    if (!halves[0] || !halves[1]) {
        *map = halves[0] ?: halves[1];
        free(node);
    }
    return done;
}

void shared_map_each_own(const struct shared_map *map, const struct shared_map *other,
                         void (*visit)(const void *value, void *context), void *context)
{
    if (!map)
        return;
    while (branches_to(other, map->first) && other->last - other->first > map->last - map->first)
        other = other->halves[half_of(other, map->first)];
    if (map == other)
        return;
    if (is_leaf(map))
        visit(map->halves, context);
    for (int half = 0; half < 2 && !is_leaf(map); half++)
        shared_map_each_own(map->halves[half], other, visit, context);
}
