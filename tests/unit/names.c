/* The translator on made-up hooks: mappings against a model, and kept names there and back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "names/kept.h"
#include "post/model/translate.h"

#define PAGE 4096ull
#define PAGES 64
#define PROCESSES 4

static const struct translator_options defaults;

#define NOTE(translator, code, text, ...)                         \
    translator_note(translator,                                   \
                    &(struct nrm2_hook){.major = NRM2_MAJOR_MTE,  \
                                        .minor = (code),          \
                                        NRM2_VALUES(__VA_ARGS__), \
                                        .buffer_count = 1,        \
                                        .buffers = &(struct nrm2_buffer){text, strlen(text)}})

static void map(struct translator *translator, uint32_t pid, uint64_t start, uint64_t size,
                uint64_t offset, const char *path)
{
    NOTE(translator, NRM2_MTE_MAPPING, path, pid, size, 0, 0, start);
    NOTE(translator, NRM2_MTE_MAPPING_FILE, "id", start, offset);
}

static unsigned below(unsigned *seed, unsigned limit)
{
    return rand_r(seed) % limit;
}

static void overlapping_mappings_forks_and_execs_agree_with_a_table_of_pages(void **state)
{
    (void)state;
    struct page {
        char name[24];
        uint64_t offset;
    } pages[PROCESSES][PAGES] = {0}, before_exec[PROCESSES][PAGES] = {0};
    struct translator *translator = translator_new(&defaults);
    unsigned seed = 1;
    for (int step = 0; step < 3000; step++) {
        unsigned pid = below(&seed, PROCESSES), action = below(&seed, 20);
        if (action == 0) {
            unsigned parent = (pid + 1) % PROCESSES;
            NOTE(translator, NRM2_MTE_TASK, "", pid + 1, parent + 1, 0);
            memcpy(pages[pid], pages[parent], sizeof pages[pid]);
            memset(before_exec[pid], 0, sizeof pages[pid]);
        } else if (action == 1) {
            NOTE(translator, NRM2_MTE_EXEC, "", pid + 1);
            memcpy(before_exec[pid], pages[pid], sizeof pages[pid]);
            memset(pages[pid], 0, sizeof pages[pid]);
        } else {
            unsigned first = below(&seed, PAGES - 8), count = 1 + below(&seed, 8);
            char path[24];
            snprintf(path, sizeof path, "/absent/%u", below(&seed, 9));
            map(translator, pid + 1, first * PAGE, count * PAGE, action * PAGE, path);
            for (unsigned i = 0; i < count; i++) {
                memcpy(pages[pid][first + i].name, path, sizeof path);
                pages[pid][first + i].offset = (action + i) * PAGE;
            }
        }
        for (unsigned i = 0; i < PROCESSES * PAGES; i++) {
            unsigned process = i / PAGES, page = i % PAGES;
            const struct page *model =
                &(*pages[process][page].name ? pages : before_exec)[process][page];
            const char *name = model->name;
            const struct place *place = translate(translator, process + 1, page * PAGE + 5);
            assert_string_equal(place->module->path, *name ? name : "[unknown]");
            assert_int_equal(place->module_offset, (*name ? model->offset : page * PAGE) + 5);
        }
    }
    translator_free(translator);
}

struct bytes {
    unsigned char data[64 << 10];
    size_t size;
};

static int gather(void *context, const struct nrm2_new_hook *hook)
{
    struct bytes *bytes = context;
    assert_int_equal(hook->values[0], bytes->size);
    for (unsigned i = 0; i < hook->buffer_count; i++) {
        memcpy(bytes->data + bytes->size, hook->buffers[i].data, hook->buffers[i].size);
        bytes->size += hook->buffers[i].size;
    }
    return 0;
}

static struct translator *load(const struct bytes *bytes)
{
    struct translator *translator = translator_new(&defaults);
    struct kept_reader reader = {.names = names_of(translator)};
    for (size_t at = 0; at < bytes->size; at += 1000) {
        struct nrm2_buffer piece = {bytes->data + at,
                                    bytes->size - at < 1000 ? bytes->size - at : 1000};
        kept_read(&reader, &(struct nrm2_hook){.major = NRM2_MAJOR_BOOK,
                                               .minor = NRM2_BOOK_NAMES,
                                               NRM2_VALUES(at, bytes->size),
                                               .buffer_count = 1,
                                               .buffers = &piece});
    }
    free(reader.block);
    map(translator, 1, 0, PAGES * PAGE, 0, "/absent/program");
    return translator;
}

#define SPOTS 600

/* Spot n is at 16 n, in function n / 2, and inside something inlined. */
static void make_block(struct bytes *bytes)
{
    struct names *names = names_of(translator_new(&defaults));
    struct image *image =
        names_image(names, IMAGE_FILE, 0, "/absent/program", (struct nrm2_buffer){"id", 2});
    image->was_found = true;
    for (uint64_t n = 0; n < SPOTS; n++) {
        char name[32];
        snprintf(name, sizeof name, "function%u", (unsigned)n / 2);
        struct spot *spot = names_spot(names, image, 16 * n);
        spot->name = names_string(names, name);
        spot->has_start = true;
        spot->place.offset = n % 2 * 16;
        spot->frame_count = 2;
        spot->frames = names_allocate(names, 2 * sizeof *spot->frames);
        spot->frames[0] =
            (struct source_frame){names_string(names, "inner"), names_string(names, "a.h"), n};
        spot->frames[1] = (struct source_frame){NULL, names_string(names, "a.c"), 7};
    }
    assert_int_equal(kept_write(image, KEPT_KNOWN, 0, gather, bytes), 0);
    translator_free(&names->translator);
}

static void kept_names_come_back_and_a_selection_keeps_only_its_own(void **state)
{
    (void)state;
    static struct bytes all, some;
    make_block(&all);
    struct translator *translator = load(&all);
    assert_int_equal(translate(translator, 1, 0x1F0)->function_id,
                     translate(translator, 1, 0x1E0)->function_id);
    assert_int_equal(translate_write_names(translator, 0, gather, &some), 0);
    translator_free(translator);

    translator = load(&some);
    const struct place *place = translate(translator, 1, 0x1F0);
    const struct source_frame *frames;
    assert_string_equal(place->function, "function15");
    assert_int_equal(place->offset, 16);
    assert_int_equal(place_source(translator, place, &frames), 2);
    assert_string_equal(frames[0].function, "inner");
    assert_string_equal(frames[0].file, "a.h");
    assert_int_equal(frames[0].line, 31);
    assert_string_equal(frames[1].function, "function15");
    assert_string_equal(translate(translator, 1, 0x200)->function, "program+0x200");
    translator_free(translator);
}

static void a_spoiled_block_still_gives_every_place_a_function(void **state)
{
    (void)state;
    static struct bytes good, bad;
    make_block(&good);
    unsigned seed = 2;
    for (int round = 0; round < 300; round++) {
        bad = good;
        bad.data[below(&seed, round % 2 ? 80 : bad.size)] = below(&seed, 256);
        bad.size -= round % 3 ? 0 : below(&seed, bad.size);
        struct translator *translator = load(&bad);
        for (uint64_t n = 0; n < SPOTS; n++) {
            const struct source_frame *frames;
            size_t count = place_source(translator, translate(translator, 1, 16 * n), &frames);
            assert_in_range(count, 1, MOST_INLINED);
            while (count--)
                assert_non_null(frames[count].function);
        }
        assert_false(translator_failed(translator));
        translator_free(translator);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_mappings_forks_and_execs_agree_with_a_table_of_pages),
        cmocka_unit_test(kept_names_come_back_and_a_selection_keeps_only_its_own),
        cmocka_unit_test(a_spoiled_block_still_gives_every_place_a_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
