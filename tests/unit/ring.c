/* The drain's own use of lanes: emptying the raw and MTE lanes, and filling the stack lanes. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "loader/lanes/ring.h"
#include "nrm2/writer.h"

#define SECTION 4096
#define SECTIONS 4
#define HOOK 24
#define IDS nrm2_ids(7, 8)

static int make_ring(void **state)
{
    static struct lane lane;
    static struct ring ring;
    lane = (struct lane){.limit = SECTIONS};
    ring = (struct ring){&lane, calloc(SECTIONS, lane_stride(SECTION)), SECTIONS,
                         .section_size = SECTION};
    *state = &ring;
    return !ring.slots;
}

static int free_ring(void **state)
{
    free(((struct ring *)*state)->slots);
    return 0;
}

/* A hook whose time is `number`, and a companion. */
static void append(const struct ring *ring, uint64_t number)
{
    uint64_t group[] = {nrm2_word(HOOK, NRM2_TYPE_VALUES, NRM2_MAJOR_TPROF, 0),
                        number,
                        0,
                        nrm2_word(HOOK, NRM2_TYPE_OPAQUE, NRM2_MAJOR_BOOK, NOTICE_RAW_STACK),
                        number,
                        0};
    ring_append(ring, IDS, group, sizeof group);
}

struct visits {
    unsigned count, fatal;
    uint64_t first_word, first_time;
    jmp_buf death;
};

static void visit(void *context, uint64_t ids, const uint64_t *hook)
{
    struct visits *visits = context;
    assert_int_equal(ids, IDS);
    if (!visits->count++) {
        visits->first_word = hook[0];
        visits->first_time = hook[1];
    }
    if (visits->count == visits->fatal)
        longjmp(visits->death, 1);
}

static void a_drain_that_dies_is_taken_over_at_its_last_hook(void **state)
{
    for (uint64_t number = 1; number <= 10; number++)
        append(*state, number);
    static uint64_t cursor;
    static struct visits dying = {.fatal = 14}, next;
    if (!setjmp(dying.death))
        ring_consume(*state, &cursor, UINT64_MAX, RING_IF_READY, visit, &dying);
    ring_consume(*state, &cursor, UINT64_MAX, RING_IF_READY, visit, &next);
    assert_int_equal(nrm2_word_major(next.first_word), NRM2_MAJOR_TPROF);
    assert_int_equal(next.first_time, 7);
    assert_int_equal(next.count, 8);
}

static void *commit_late(void *context)
{
    const struct ring *ring = context;
    usleep(2000);
    __atomic_store_n(&((struct slot *)ring->slots)->committed, lane_offset(ring_head(ring)),
                     __ATOMIC_RELEASE);
    return NULL;
}

static void the_last_round_waits_for_a_writer_in_the_middle_of_a_hook(void **state)
{
    struct ring *ring = *state;
    append(ring, 1);
    append(ring, 2);
    ring->counted = true;
    uint64_t cursor = 0;
    struct visits visits = {0};
    ring_consume(ring, &cursor, 100, RING_IF_READY, visit, &visits);
    assert_int_equal(visits.count, 0);

    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, commit_late, ring), 0);
    ring_consume(ring, &cursor, UINT64_MAX, RING_WAIT, visit, &visits);
    pthread_join(writer, NULL);
    assert_int_equal(visits.count, 4);
}

static void a_loss_is_marked_between_the_hooks_around_it(void **state)
{
    const struct ring *ring = *state;
    append(ring, 1);
    ring->lane->lost += 5;
    append(ring, 2);
    append(ring, 3);

    uint64_t words[SECTION / 8];
    struct ring_copy copy;
    assert_true(ring_copy(ring, 0, RING_IF_READY, words, &copy));
    assert_int_equal(copy.lost_before, 0);
    assert_int_equal(copy.size, NRM2_THREAD_HOOK + 2 * HOOK);
    assert_true(ring_copy(ring, 1, RING_IF_READY, words, &copy));
    assert_int_equal(copy.lost_before, 5);
    assert_int_equal(copy.size, NRM2_THREAD_HOOK + 4 * HOOK);
    assert_int_equal(words[1], 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_ring, free_ring)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_drain_that_dies_is_taken_over_at_its_last_hook),
        TEST(the_last_round_waits_for_a_writer_in_the_middle_of_a_hook),
        TEST(a_loss_is_marked_between_the_hooks_around_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
