/*
 * Ticks counted along paths, such as stacks. Each distinct path is stored once, so memory follows
 * the variety of a trace and not its length. A zeroed tree is empty.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TICK_ROOT 0u /* its total is that of the tree. As a link, it means none */

/* What a node stands for. Members that do not apply are NULL. */
struct tick_label {
    const struct profile_task *task;
    const struct place *place;
    const struct source_frame *source; /* one of the place's source frames */
    bool inlined;                      /* `source` is not the place's own function */
};

struct tick_node {
    uint64_t key; /* tells siblings apart */
    struct tick_label label;
    uint64_t self;
    uint32_t parent, depth; /* the root has depth 0 */
    /* Set by tick_tree_finish(). */
    uint64_t total;
    uint32_t first_child, next_sibling;
};

/* A parent comes before its children in `nodes`. */
struct tick_tree {
    struct tick_node *nodes;
    uint32_t count, capacity;
    uint32_t *slots; /* a hash table of twice `capacity` */
    bool failed;     /* memory ran out; later calls do nothing */
};

/* Finds or adds a child, and returns its index. A new child gets the label. */
uint32_t tick_tree_child(struct tick_tree *tree, uint32_t parent, uint64_t key,
                         const struct tick_label *label);

void tick_tree_add(struct tick_tree *tree, uint32_t node, uint64_t ticks);

/* Adds up the totals and links the children, largest first. False if memory ever ran out. */
bool tick_tree_finish(struct tick_tree *tree);

/* Depth first, from TICK_ROOT back to it. With `descend` false it skips the node's children. */
uint32_t tick_tree_next(const struct tick_tree *tree, uint32_t node, bool descend);

/*
 * Makes `flat` a finished tree of one level, with a node for each key of a finished tree. A total
 * counts each tick once, however often the key recurs on its path. False without memory.
 */
bool tick_tree_flatten(const struct tick_tree *tree, struct tick_tree *flat, bool order_by_self);

void tick_tree_free(struct tick_tree *tree);
