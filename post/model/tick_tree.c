#include "post/model/tick_tree.h"

#include "nrm2/util.h"

#define FIRST_CAPACITY 256
#define MOST_NODES (1u << 30)

/* The node's slot, or the free one where it belongs. */
static uint32_t *slot_of(const struct tick_tree *tree, uint32_t parent, uint64_t key)
{
    uint64_t hash = (parent * 0xD6E8FEB86659FD93ull ^ key) * 0x9E3779B97F4A7C15ull;
    for (uint32_t at = hash >> (63 - __builtin_ctz(tree->capacity));; at++) {
        uint32_t *slot = &tree->slots[at & (2 * tree->capacity - 1)];
        if (!*slot || (tree->nodes[*slot].key == key && tree->nodes[*slot].parent == parent))
            return slot;
    }
}

static bool grow(struct tick_tree *tree)
{
    uint32_t capacity = tree->capacity ? 2 * tree->capacity : FIRST_CAPACITY;
    uint32_t *slots = capacity <= MOST_NODES ? calloc(capacity, 2 * sizeof *slots) : NULL;
    struct tick_node *nodes = slots ? reallocarray(tree->nodes, capacity, sizeof *nodes) : NULL;
    if (!nodes) {
        free(slots);
        return false;
    }
    if (!tree->count)
        nodes[tree->count++] = (struct tick_node){0};
    free(tree->slots);
    tree->slots = slots;
    tree->nodes = nodes;
    tree->capacity = capacity;
    for (uint32_t i = 1; i < tree->count; i++)
        *slot_of(tree, nodes[i].parent, nodes[i].key) = i;
    return true;
}

static bool has_room(struct tick_tree *tree)
{
    tree->failed = tree->failed || (tree->count == tree->capacity && !grow(tree));
    return !tree->failed;
}

uint32_t tick_tree_child(struct tick_tree *tree, uint32_t parent, uint64_t key,
                         const struct tick_label *label)
{
    if (!has_room(tree))
        return TICK_ROOT;
    uint32_t *slot = slot_of(tree, parent, key);
    if (!*slot) {
        *slot = tree->count++;
        tree->nodes[*slot] = (struct tick_node){
            .key = key, .label = *label, .parent = parent, .depth = tree->nodes[parent].depth + 1};
    }
    return *slot;
}

void tick_tree_add(struct tick_tree *tree, uint32_t node, uint64_t ticks)
{
    if (has_room(tree))
        tree->nodes[node].self += ticks;
}

struct rank {
    uint64_t first, second;
    uint32_t node;
};

/* Of nodes with equal totals, the one that was seen first ends up in front. */
static int last_to_first(const void *one, const void *other)
{
    const struct rank *a = one, *b = other;
    return COMPARE(a->first, b->first) ?: COMPARE(a->second, b->second) ?: COMPARE(b->node, a->node);
}

static bool link_children(struct tick_tree *tree, bool by_self)
{
    struct tick_node *nodes = tree->nodes;
    struct rank *ranks = calloc(tree->count, sizeof *ranks);
    if (!ranks)
        return false;
    for (uint32_t i = 0; i < tree->count; i++) {
        nodes[i].first_child = TICK_ROOT;
        ranks[i] = by_self ? (struct rank){nodes[i].self, nodes[i].total, i}
                           : (struct rank){nodes[i].total, nodes[i].self, i};
    }
    qsort(ranks + 1, tree->count - 1, sizeof *ranks, last_to_first);
    for (uint32_t i = 1; i < tree->count; i++) {
        struct tick_node *node = &nodes[ranks[i].node];
        node->next_sibling = nodes[node->parent].first_child;
        nodes[node->parent].first_child = ranks[i].node;
    }
    free(ranks);
    return true;
}

bool tick_tree_finish(struct tick_tree *tree)
{
    if (!has_room(tree))
        return false;
    for (uint32_t i = 0; i < tree->count; i++)
        tree->nodes[i].total = tree->nodes[i].self;
    for (uint32_t i = tree->count - 1; i; i--)
        tree->nodes[tree->nodes[i].parent].total += tree->nodes[i].total;
    return link_children(tree, false);
}

uint32_t tick_tree_next(const struct tick_tree *tree, uint32_t node, bool descend)
{
    if (descend && tree->nodes[node].first_child)
        return tree->nodes[node].first_child;
    while (node && !tree->nodes[node].next_sibling)
        node = tree->nodes[node].parent;
    return tree->nodes[node].next_sibling;
}

bool tick_tree_flatten(const struct tick_tree *tree, struct tick_tree *flat, bool order_by_self)
{
    /*
     * In a walk, the ticks of a subtree are one stretch of all ticks. A key that recurs inside the
     * stretch that it counted last has those ticks already.
     */
    uint64_t *counted_to = calloc(tree->count, sizeof *counted_to), passed = 0;
    if (!counted_to)
        return false;
    for (uint32_t i = TICK_ROOT; (i = tick_tree_next(tree, i, true));) {
        const struct tick_node *node = &tree->nodes[i];
        uint32_t sum = tick_tree_child(flat, TICK_ROOT, node->key, &node->label);
        if (!sum)
            break;
        flat->nodes[sum].self += node->self;
        if (passed >= counted_to[sum]) {
            flat->nodes[sum].total += node->total;
            counted_to[sum] = passed + node->total;
        }
        passed += node->self;
    }
    free(counted_to);
    if (!has_room(flat))
        return false;
    flat->nodes[TICK_ROOT].total = tree->nodes[TICK_ROOT].total;
    return link_children(flat, order_by_self);
}

void tick_tree_free(struct tick_tree *tree)
{
    free(tree->nodes);
    free(tree->slots);
    *tree = (struct tick_tree){0};
}
