/*
 * An ordered map that is copied for free, for what a forked process has from its parent. Copies
 * share their nodes, and a change renews only the path to its key, which is at most 64 nodes long.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct shared_map; /* NULL is the empty map */

struct shared_map *shared_map_copy(struct shared_map *map);
void shared_map_free(struct shared_map *map);

/* The value at `key`, or at the least key from `key` on. Valid until the map's next change. */
const void *shared_map_get(const struct shared_map *map, uint64_t key);
const void *shared_map_from(const struct shared_map *map, uint64_t key);

/*
 * Returns a zeroed value of `size` bytes, which has replaced any other at the key. For as long as
 * some copy has the value, it counts as one in `*uses`, unless that is NULL.
 */
void *shared_map_put(struct shared_map **map, uint64_t key, size_t size, size_t *uses);

/* Without memory this returns false, as the former returns NULL. The map then stays valid. */
bool shared_map_remove(struct shared_map **map, uint64_t first, uint64_t last);

/* Visits, by rising keys, the values of `map` that it does not share with `other`. */
void shared_map_each_own(const struct shared_map *map, const struct shared_map *other,
                         void (*visit)(const void *value, void *context), void *context);
