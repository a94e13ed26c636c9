/* The drain's check of a lane's section, on random sections and on spoiled ones. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "loader/lanes/check.h"
#include "nrm2/writer.h"

#define ROUNDS 2000
#define MOST_HOOKS 60
#define MOST_WORDS (MOST_HOOKS * 64)
#define NOW 1000000
#define THREAD_WORD nrm2_word(NRM2_THREAD_HOOK, NRM2_TYPE_VALUES, NRM2_MAJOR_BOOK, NRM2_BOOK_THREAD)

/* A hook's minor code is its index. */
struct section {
    uint32_t size, count;
    struct {
        uint32_t offset;
        uint64_t time, ids;
    } hooks[MOST_HOOKS];
    uint64_t words[MOST_WORDS];
};

static uint32_t below(uint32_t limit)
{
    return random() % limit;
}

/* Times go back by up to `jitter`, as those of writers with different anchors do. */
static void generate(struct section *section, uint32_t jitter)
{
    static const char text[100] = "some bytes";
    uint64_t ids = 0, values[] = {random(), random(), random(), random()};
    *section = (struct section){.count = 1 + below(MOST_HOOKS)};
    for (uint32_t i = 0; i < section->count; i++) {
        uint64_t time = 1000 + 10 * i - below(jitter + 1);
        if (!i || !below(5))
            section->size += nrm2_encode_thread(section->words + section->size / 8, time,
                                                ids = nrm2_ids(7, 7 + below(3)));
        struct nrm2_bytes buffers[] = {{text, below(100)}, {text, below(9)}};
        struct nrm2_new_hook hook = {0x77, i, time, 2, 0, values, buffers};
        if (!below(3)) {
            hook.value_count = 1 + below(4);
            hook.buffer_count = below(3);
        }
        section->hooks[i].offset = section->size;
        section->hooks[i].time = time;
        section->hooks[i].ids = ids;
        section->size += nrm2_encode(section->words + section->size / 8, &hook);
    }
}

/* The result holds exactly the hooks from `first` to before `end`, each under its own thread. */
static void assert_holds(const struct section *original, const uint64_t *words,
                         const struct check *check, uint32_t first, uint32_t end)
{
    uint32_t index = first, threads = 0;
    uint64_t ids = 0;
    for (uint32_t at = check->start; at < check->end; at += nrm2_word_length(words[at / 8])) {
        const uint64_t *hook = words + at / 8;
        if (*hook == THREAD_WORD) {
            ids = hook[2];
            threads++;
            continue;
        }
        assert_in_range(index, first, end - 1);
        const uint64_t *expected = original->words + original->hooks[index].offset / 8;
        assert_int_equal(*hook, *expected);
        assert_memory_equal(hook + 2, expected + 2, nrm2_word_length(*hook) - NRM2_HOOK_HEADER);
        assert_int_equal(ids, original->hooks[index++].ids);
    }
    assert_int_equal(index, end);
    assert_int_equal(check->hooks, end - first);
    assert_int_equal(check->application, end - first);
    assert_int_equal(check->bookkeeping, threads);
}

static void a_good_section_passes_unchanged(void **state)
{
    (void)state;
    static struct section section, copy;
    for (int round = 0; round < ROUNDS; round++) {
        generate(&section, 0);
        copy = section;
        struct check check = {.direct = round % 2, .now = NOW};
        check_section(copy.words, copy.size, &check);
        assert_memory_equal(copy.words, section.words, section.size);
        assert_holds(&section, copy.words, &check, 0, section.count);
        assert_int_equal(check.newest, section.hooks[section.count - 1].time);
        assert_false(check.spoiled || check.aged);
    }
}

static void times_are_raised_just_enough_to_advance(void **state)
{
    (void)state;
    static struct section section, copy;
    for (int round = 0; round < ROUNDS; round++) {
        generate(&section, 50);
        copy = section;
        uint64_t floor = 900 + below(300);
        struct check check = {.direct = true, .now = NOW, .floor = floor};
        check_section(copy.words, copy.size, &check);
        assert_holds(&section, copy.words, &check, 0, section.count);
        for (uint32_t i = 0; i < section.count; i++) {
            uint64_t time = section.hooks[i].time > floor ? section.hooks[i].time : floor;
            assert_int_equal(copy.words[section.hooks[i].offset / 8 + 1], time);
            floor = time + 1;
        }
        assert_int_equal(check.floor, floor);
    }
}

static void the_rest_of_a_section_keeps_its_threads(void **state)
{
    (void)state;
    static struct section section, copy;
    for (int round = 0; round < ROUNDS; round++) {
        generate(&section, 0);
        copy = section;
        uint32_t first = below(section.count);
        bool by_time = round % 2;
        struct check check = {.direct = true,
                              .now = NOW,
                              .from = by_time ? 0 : section.hooks[first].offset,
                              .not_before = by_time ? section.hooks[first].time : 0};
        check_section(copy.words, copy.size, &check);
        assert_holds(&section, copy.words, &check, first, section.count);
        assert_int_equal(check.aged, by_time && first);
        assert_false(check.spoiled);
    }
}

static void a_direct_section_ends_before_a_forged_hook(void **state)
{
    (void)state;
    const uint64_t forgeries[][4] = {
        {nrm2_word(16, NRM2_TYPE_VALUES, NRM2_MAJOR_SCHED, 1), 1000},
        {nrm2_word(16, NRM2_TYPE_VALUES, NRM2_MAJOR_MTE, NRM2_MTE_EXIT), 1000},
        {nrm2_word(24, NRM2_TYPE_VALUES, NRM2_MAJOR_BOOK, NRM2_BOOK_LOSS), 1000, 5},
        {nrm2_word(16, NRM2_TYPE_VALUES, 0x177, 1), 1000},
        {nrm2_word(16, NRM2_TYPE_OPAQUE, 0x77, 1), 1000},
        {nrm2_word(8, NRM2_TYPE_VALUES, 0x77, 1), 1000},
        {nrm2_word(20, NRM2_TYPE_VALUES, 0x77, 1), 1000},
        {nrm2_word(0xFFF8, NRM2_TYPE_VALUES, 0x77, 1), 1000},
        {nrm2_word(32, NRM2_TYPE_MIXED, 0x77, 1), 1000, UINT64_MAX},
        {nrm2_word(32, NRM2_TYPE_MIXED, 0x77, 1), 1000, 0, 1},
        {nrm2_word(32, NRM2_TYPE_MIXED, 0x77, 1), 1000, 0, UINT64_MAX},
        {nrm2_word(32, NRM2_TYPE_VALUES, 0x77, 1), NOW * 1000ull},
    };
    static struct section section, copy;
    for (int round = 0; round < ROUNDS; round++) {
        generate(&section, 0);
        copy = section;
        uint32_t bad = below(section.count), offset = section.hooks[bad].offset;
        memcpy(copy.words + offset / 8, forgeries[round % (sizeof forgeries / sizeof *forgeries)],
               sizeof *forgeries);
        struct check check = {.direct = true, .now = NOW};
        check_section(copy.words, copy.size > offset + 32 ? copy.size : offset + 32, &check);
        assert_true(check.spoiled);
        assert_int_equal(check.end, offset);
        assert_holds(&section, copy.words, &check, 0, bad);
    }
}

/* cmocka's allocator notices a write outside the copy. */
static void what_passes_of_a_scribbled_section_is_good(void **state)
{
    (void)state;
    static struct section section;
    for (int round = 0; round < 10 * ROUNDS; round++) {
        generate(&section, 20);
        uint32_t size = below(4) ? section.size : 1 + below(section.size);
        uint64_t *words = memcpy(test_malloc(size), section.words, size);
        for (uint32_t flips = below(6); flips; flips--)
            ((unsigned char *)words)[below(size)] ^= 1 << below(8);
        struct check check = {
            .direct = true, .now = NOW, .from = below(2) * below(size), .not_before = below(1200)};
        check_section(words, size, &check);
        assert_true(check.start <= check.end && check.end <= size);
        if (check.start < check.end) {
            struct check again = {.direct = true, .now = check.newest};
            check_section(words + check.start / 8, check.end - check.start, &again);
            assert_false(again.spoiled);
            assert_int_equal(again.hooks, check.hooks);
            assert_int_equal(again.newest, check.newest);
        }
        test_free(words);
    }
}

static void a_failed_copy_shows_nothing_of_older_hooks(void **state)
{
    (void)state;
    uint64_t words[] = {
        THREAD_WORD, 5, nrm2_ids(1, 1), nrm2_word(32, NRM2_TYPE_OPAQUE, NRM2_MAJOR_BOOK, 0), 5,
        11,          12};
    struct check check = {.now = NOW};
    check_section(words, sizeof words, &check);
    assert_false(check.spoiled);
    assert_int_equal(check.hooks, 0);
    assert_int_equal(words[5] | words[6], 0);
}

static void a_hook_from_a_clock_that_leads_is_kept_at_the_present(void **state)
{
    (void)state;
    uint64_t word = nrm2_word(NRM2_HOOK_HEADER, NRM2_TYPE_VALUES, 0x77, 1), ahead = NOW + 12000000;
    uint64_t words[] = {THREAD_WORD, 5, nrm2_ids(1, 1), word, 5, word, ahead, word, ahead + 50};
    struct check check = {.direct = true, .now = NOW};
    check_section(words, sizeof words, &check);
    assert_false(check.spoiled);
    assert_int_equal(check.hooks, 3);
    assert_int_equal(words[6], NOW);
    assert_int_equal(words[8], NOW + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_good_section_passes_unchanged),
        cmocka_unit_test(times_are_raised_just_enough_to_advance),
        cmocka_unit_test(the_rest_of_a_section_keeps_its_threads),
        cmocka_unit_test(a_direct_section_ends_before_a_forged_hook),
        cmocka_unit_test(what_passes_of_a_scribbled_section_is_good),
        cmocka_unit_test(a_failed_copy_shows_nothing_of_older_hooks),
        cmocka_unit_test(a_hook_from_a_clock_that_leads_is_kept_at_the_present),
    };
    srandom(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
