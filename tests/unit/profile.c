/* The profile's model, held against counting each tick by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "nrm2/stack.h"
#include "post/model/profile.h"

#define FUNCTIONS 6
#define DEEPEST 12
#define TICKS 3000

struct fixture {
    struct translator_options options;
    struct translator *translator;
    struct profile profile;
    uint64_t self[FUNCTIONS], total[FUNCTIONS], pairs[FUNCTIONS][FUNCTIONS];
};

/* Without translation, each address is a function named after it: function 2 is "0x3000". */
static uint64_t address_of(unsigned function)
{
    return 0x1000ull * (function + 1);
}

static unsigned function_of(const struct tick_node *node)
{
    return node->label.place->module_offset / 0x1000 - 1;
}

static void tick(struct fixture *fixture, const unsigned *stack, size_t depth)
{
    uint64_t addresses[DEEPEST] = {0}, stored[NRM2_MAX_STACK_HOOK / 8];
    for (size_t i = 0; i < depth; i++)
        addresses[i] = address_of(stack[i]) + (i > 0);
    nrm2_encode_stack(stored, 0, addresses, depth, 0, NRM2_STACK_COMPLETE);
    struct nrm2_hook hook = {.major = NRM2_MAJOR_TPROF,
                             .minor = NRM2_TPROF_USER,
                             .pid = 7,
                             .tid = 7,
                             .value_count = 3,
                             .values = (uint64_t[]){7, 7, address_of(stack[0])},
                             .stack = {stored + 6, 0},
                             .frame_count = depth};
    for (size_t ends = 0; ends < depth; hook.stack.size++)
        ends += ((const uint8_t *)hook.stack.data)[hook.stack.size] < 0x80;
    profile_note(&fixture->profile, fixture->translator, &(struct threads){0}, &hook);
}

static void add_random_ticks(struct fixture *fixture)
{
    unsigned seed = 1;
    for (int i = 0; i < TICKS; i++) {
        unsigned stack[DEEPEST] = {0}, seen = 0, depth = 1 + rand_r(&seed) % DEEPEST;
        for (unsigned frame = 0; frame < depth; frame++)
            seen |= 1u << (stack[frame] = rand_r(&seed) % FUNCTIONS);
        tick(fixture, stack, depth);
        fixture->self[stack[0]]++;
        if (depth > 1)
            fixture->pairs[stack[0]][stack[1]]++;
        for (unsigned function = 0; function < FUNCTIONS; function++)
            fixture->total[function] += seen >> function & 1;
    }
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    if (!fixture)
        return -1;
    fixture->options.off = true;
    fixture->translator = translator_new(&fixture->options);
    add_random_ticks(fixture);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    profile_free(&fixture->profile);
    translator_free(fixture->translator);
    free(fixture);
    return 0;
}

static struct tick_tree calls_of(struct fixture *fixture, bool callers, const char *focus)
{
    struct tick_tree calls = {0};
    struct profile_query query = {.unit = PROFILE_SYMBOL, .callers = callers, .focus = focus};
    assert_true(profile_calls(&fixture->profile, fixture->translator, &query, &calls));
    return calls;
}

static void a_total_counts_a_tick_once_however_the_function_recurs(void **state)
{
    struct fixture *fixture = *state;
    struct tick_tree calls = calls_of(fixture, false, NULL), flat = {0};
    assert_int_equal(calls.nodes[TICK_ROOT].total, TICKS);
    assert_true(tick_tree_flatten(&calls, &flat, true));
    assert_int_equal(flat.count, 1 + FUNCTIONS);
    uint64_t before = TICKS;
    for (uint32_t i = TICK_ROOT; (i = tick_tree_next(&flat, i, true));) {
        const struct tick_node *node = &flat.nodes[i];
        assert_int_equal(node->self, fixture->self[function_of(node)]);
        assert_int_equal(node->total, fixture->total[function_of(node)]);
        assert_in_range(node->self, 1, before);
        before = node->self;
    }
    tick_tree_free(&calls);
    tick_tree_free(&flat);
}

static void callers_share_out_the_self_ticks_of_each_function(void **state)
{
    struct fixture *fixture = *state;
    struct tick_tree calls = calls_of(fixture, true, NULL);
    int pairs = 0;
    for (uint32_t i = TICK_ROOT; (i = tick_tree_next(&calls, i, calls.nodes[i].depth < 2));) {
        const struct tick_node *node = &calls.nodes[i];
        pairs += node->depth == 2;
        assert_int_equal(
            node->total,
            node->depth == 1
                ? fixture->self[function_of(node)]
                : fixture->pairs[function_of(&calls.nodes[node->parent])][function_of(node)]);
    }
    assert_int_equal(pairs, FUNCTIONS * FUNCTIONS);
    tick_tree_free(&calls);
}

static void a_focus_is_the_one_root_and_has_its_total_either_way(void **state)
{
    struct fixture *fixture = *state;
    for (int callers = 0; callers < 2; callers++) {
        struct tick_tree calls = calls_of(fixture, callers, "0x3000");
        const struct tick_node *root = &calls.nodes[calls.nodes[TICK_ROOT].first_child];
        assert_int_equal(function_of(root), 2);
        assert_int_equal(root->total, fixture->total[2]);
        assert_int_equal(root->next_sibling, TICK_ROOT);
        tick_tree_free(&calls);
    }
}

static void stacks_seen_before_take_no_more_memory(void **state)
{
    struct fixture *fixture = *state;
    uint32_t nodes = fixture->profile.stacks.count;
    add_random_ticks(fixture);
    assert_int_equal(fixture->profile.ticks, 2 * TICKS);
    assert_int_equal(fixture->profile.stacks.count, nodes);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_total_counts_a_tick_once_however_the_function_recurs),
        TEST(callers_share_out_the_self_ticks_of_each_function),
        TEST(a_focus_is_the_one_root_and_has_its_total_either_way),
        TEST(stacks_seen_before_take_no_more_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
