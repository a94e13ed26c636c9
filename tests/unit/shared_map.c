/* The map that forked processes share, against a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "names/shared_map.h"

#include <cmocka.h>

#define COPIES 4
#define KEYS 64

/* Rising, with neighbours at both ends of the range and wide steps between. */
static uint64_t key_at(size_t index)
{
    return index < KEYS / 4 ? index : index < KEYS / 2 ? 1ull << 2 * index : index - KEYS;
}

static int value_of(const int *found)
{
    return found ? *found : 0;
}

static void assert_holds(const struct shared_map *map, const int *expected)
{
    int next = 0;
    for (size_t i = KEYS; i--;) {
        next = expected[i] ?: next;
        assert_int_equal(value_of(shared_map_get(map, key_at(i))), expected[i]);
        assert_int_equal(value_of(shared_map_from(map, key_at(i))), next);
    }
}

static void add_value(const void *value, void *sum)
{
    *(int *)sum += value_of(value);
}

static void a_change_shows_in_its_own_copy_alone(void **state)
{
    (void)state;
    struct shared_map *maps[COPIES] = {0};
    int expected[COPIES][KEYS] = {0};
    size_t uses = 0;
    for (int round = 1; round < 5000; round++) {
        size_t own = random() % COPIES, other = random() % COPIES, first = random() % KEYS;
        size_t count = 1 + random() % (KEYS - first), dice = random() % 16;
        if (dice == 0) {
            struct shared_map *copy = shared_map_copy(maps[other]);
            shared_map_free(maps[own]);
            maps[own] = copy;
            memmove(expected[own], expected[other], sizeof *expected);
        } else if (dice == 1) {
            assert_true(shared_map_remove(&maps[own], key_at(first), key_at(first + count - 1)));
            memset(&expected[own][first], 0, count * sizeof **expected);
        } else {
            *(int *)shared_map_put(&maps[own], key_at(first), sizeof round, &uses) = round;
            expected[own][first] = round;
        }
        for (size_t i = 0; i < COPIES; i++)
            assert_holds(maps[i], expected[i]);
        int own_sum = 0;
        shared_map_each_own(maps[own], maps[other], add_value, &own_sum);
        for (size_t i = 0; i < KEYS; i++)
            own_sum -= expected[own][i] != expected[other][i] ? expected[own][i] : 0;
        assert_int_equal(own_sum, 0);
    }
    for (size_t i = 0; i < COPIES; i++)
        shared_map_free(maps[i]);
    assert_int_equal(uses, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_change_shows_in_its_own_copy_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
