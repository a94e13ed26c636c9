/* From numbers to the range that holds them. Where ranges overlap, the one added later wins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed, takes ranges until it is sealed, and answers after that. */
struct range_map {
    struct added_range *added;
    size_t added_count, added_capacity;
    uint64_t *bounds;
    uint32_t *values; /* of what lies between a bound and the next */
    size_t bound_count;
};

/* Without memory these two return false, and the map knows less. */
bool range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint32_t value);
bool range_map_seal(struct range_map *map);

bool range_map_find(const struct range_map *map, uint64_t key, uint32_t *value);
void range_map_free(struct range_map *map);
