/*
 * An ordered map that is copied for free, for what a forked process has from its parent. Copies
 * share their nodes, and a change renews only the path to its key, which is at most 64 nodes long.
 */
#ifndef NAMES_SHARED_MAP_H
#define NAMES_SHARED_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct shared_map; /* NULL is the empty one */

struct shared_map *shared_map_copy(struct shared_map *map);
void shared_map_free(struct shared_map *map);

/* The value at the key, and that at the least key from there on. It lasts until the next change. */
const void *shared_map_get(const struct shared_map *map, uint64_t key);
const void *shared_map_from(const struct shared_map *map, uint64_t key);

/* These return false without memory. The map then stays valid. The value is copied. */
bool shared_map_put(struct shared_map **map, uint64_t key, const void *value, size_t size);
bool shared_map_remove(struct shared_map **map, uint64_t first, uint64_t last);

#endif
