/* Compressed sections: they read like plain ones, and false ones cost only their own hooks. */
#include <zstd.h>

#include "nrm2/packing.h"
#include "tests/unit/reader_fixture.h"

#define MAJOR 0x77

static struct nrm2_codec codec;
static uint64_t seed = 6;

static uint64_t draw(void)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return seed ^ seed >> 29;
}

static void store(const void *data, size_t size, uint32_t expanded_size, uint32_t packing)
{
    memmove(image.words, data, size);
    image.section.size = size;
    image.section.expanded_size = expanded_size;
    image.section.packing = packing;
}

/* The hooks have the times `first`, `first` + `step`, ..., and those as their values. */
static void compressed_section(uint32_t cpu, uint64_t first, uint64_t step, unsigned count)
{
    for (uint64_t time = first; count--; time += step)
        PUT(MAJOR, 1, time, NRM2_VALUES(time, cpu));
    image.section.data = image.words;
    struct nrm2_section stored = nrm2_compress(&codec, image.section);
    store(stored.data, stored.size, stored.expanded_size, stored.packing);
    end_section(NRM2_SECTION_TRACE, cpu, 0);
}

static void expect_times(struct nrm2_trace *trace, uint64_t first, uint64_t last)
{
    for (uint64_t time = first; time <= last; time++) {
        const struct nrm2_hook *hook = nrm2_next(trace);
        assert_non_null(hook);
        assert_int_equal(hook->time, time);
        assert_int_equal(hook->values[0], time);
        assert_int_equal(hook->values[1], hook->cpu);
    }
    assert_null(nrm2_next(trace));
}

static void put_random_hooks(void)
{
    uint64_t values[6];
    for (unsigned count = 1 + draw() % 200; count--;) {
        for (size_t i = 0; i < 6; i++)
            values[i] = draw() >> draw() % 64;
        put(&(struct nrm2_new_hook){MAJOR, draw() % 300, draw() >> draw() % 64, draw() % 7,
                                    draw() % 4 == 0, values,
                                    &(struct nrm2_bytes){values, draw() % sizeof values}});
    }
}

static void any_data_comes_back_as_it_was(void **state)
{
    (void)state;
    unsigned packed = 0;
    for (int round = 0; round < 500; round++) {
        image.section = (struct nrm2_section){.data = image.words};
        put_random_hooks();
        if (round % 4 == 0)
            image.words[draw() % (image.section.size / 8)] = draw();
        struct nrm2_section stored = nrm2_compress(&codec, image.section);
        assert_true(stored.size <= image.section.size);
        struct nrm2_codec other = {0};
        const void *back = stored.expanded_size ? nrm2_expand(&other, &stored) : stored.data;
        assert_non_null(back);
        assert_memory_equal(back, image.words, image.section.size);
        nrm2_codec_free(&other);
        packed += stored.packing == NRM2_PACKING_DELTAS;
    }
    assert_true(packed > 250);
}

static void spoiled_packing_writes_nothing_past_its_room(void **state)
{
    (void)state;
    static uint8_t packed[1 << 17];
    static uint64_t hooks[1 << 13];
    for (int round = 0; round < 2000; round++) {
        image.section.size = 0;
        put_random_hooks();
        size_t size = image.section.size, packed_size = nrm2_pack(image.words, size, packed);
        if (!packed_size)
            continue;
        assert_false(nrm2_unpack(packed, packed_size - 1, hooks, size));
        assert_false(nrm2_unpack(packed, packed_size, hooks, size + 16));
        hooks[size / 8 - 1] = 42;
        packed[draw() % packed_size] = draw();
        nrm2_unpack(packed, packed_size, hooks, size - 8);
        assert_int_equal(hooks[size / 8 - 1], 42);
    }
}

static void the_documented_example_unpacks(void **state)
{
    (void)state;
    const uint8_t packed[] = {0x0c, 0, 0, 0,    0x85, 0x18, 0,    0x77, 0,   1,
                              0,    0, 0, 0x54, 0x05, 0x01, 0x80, 0x40, 0x20};
    uint64_t hooks[6], word = nrm2_word(24, NRM2_TYPE_VALUES, MAJOR, 1);
    assert_true(nrm2_unpack(packed, sizeof packed, hooks, sizeof hooks));
    assert_memory_equal(hooks, ((uint64_t[]){word, 0x1000, 42, word, 0x1010, 41}), sizeof hooks);
}

static void sections_larger_than_the_window_merge_and_seek(void **state)
{
    (void)state;
    begin_image();
    compressed_section(0, 1, 2, 100);
    compressed_section(1, 2, 2, 40000);
    compressed_section(0, 201, 2, 40000);
    compressed_section(1, 80002, 2, 100);
    end_image();
    assert_int_equal(get_header(1).data_size + HEADER, 40000 * 32 / NRM2_MAX_EXPANSION);
    struct nrm2_trace *trace = open_image(0);
    assert_int_equal(nrm2_get_info(trace)->plain_size,
                     5 * HEADER + 80200UL * 32 + NRM2_HOOK_HEADER);
    expect_times(trace, 1, 80200);
    for (const uint64_t *time = (const uint64_t[]){80100, 150, 50000, 0}; *time; time++) {
        nrm2_seek(trace, *time, 0);
        expect_times(trace, *time, 80200);
    }
    for (size_t i = 0; i < trace->stream_count; i++)
        assert_true(trace->streams[i].capacity <= trace->window);
    assert_true(nrm2_get_info(trace)->complete);
    nrm2_close(trace);
}

static void expect_refused(const void *data, size_t size, uint32_t claim, uint32_t packing,
                           const char *words)
{
    begin_image();
    compressed_section(0, 1, 1, 100);
    store(data, size, claim, packing);
    end_section(NRM2_SECTION_TRACE, 0, 0);
    compressed_section(0, 101, 1, 100);
    end_image();
    struct nrm2_trace *trace = open_image(0);
    expect_times(trace, 1, 200);
    assert_non_null(nrm2_get_damage(trace, 0));
    assert_int_equal(nrm2_get_damage(trace, 0)->offset, image.offsets[1]);
    assert_non_null(strstr(nrm2_get_damage(trace, 0)->text, words));
    assert_true(trace->codec.room_size < 1 << 20);
    nrm2_close(trace);
}

static void bombs_and_damaged_frames_cost_only_their_section(void **state)
{
    (void)state;
    static char zeros[16 << 20], frame[4096];
    size_t size = ZSTD_compress(frame, sizeof frame, zeros, sizeof zeros, 1);
    assert_false(ZSTD_isError(size));
    expect_refused(frame, size, sizeof zeros, 0, "limit of 8 MiB");
    expect_refused(frame, size, NRM2_MAX_SECTION, 0, "limit of 256 times");
    expect_refused(frame, size, 1 << 16, 0, "does not expand");

    size = ZSTD_compress(frame, sizeof frame, zeros, 1024, 1);
    expect_refused(frame, size, 2048, 0, "does not expand");
    expect_refused(frame, size - 1, 1024, 0, "does not expand");
    expect_refused(frame + 1, size - 1, 1024, 0, "does not expand");
    expect_refused(frame, size, 2048, NRM2_PACKING_DELTAS, "does not expand");
    expect_refused(frame, size, 1024, 2, "cannot read");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_data_comes_back_as_it_was),
        cmocka_unit_test(spoiled_packing_writes_nothing_past_its_room),
        cmocka_unit_test(the_documented_example_unpacks),
        cmocka_unit_test(sections_larger_than_the_window_merge_and_seek),
        cmocka_unit_test(bombs_and_damaged_frames_cost_only_their_section),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
