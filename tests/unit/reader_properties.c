/* Random streams go in, and the reader is held against a sorted list of their hooks. */
#include "tests/unit/reader_fixture.h"

#define MOST_HOOKS 2000
#define MOST_STREAMS 70

/* A hook's minor code is its place in `written`, and its payload is made from `seed`. */
struct written {
    uint64_t time, ids, seed;
    uint32_t stream, section, flags;
    uint32_t values, buffers, longest, metric_mask, frames;
    bool caller;
};

static struct written written[MOST_HOOKS];
static uint32_t order[MOST_HOOKS], count;
static uint64_t state;

static uint64_t mix(uint64_t seed, uint64_t index)
{
    return nrm2_checksum((const uint64_t[]){seed, index}, 16);
}

static uint64_t below(uint64_t limit)
{
    return mix(state++, 0) % limit;
}

static const uint64_t *payload(const struct written *hook)
{
    static uint64_t words[NRM2_MAX_BUFFER_SIZE / 8 + NRM2_MAX_BUFFERS];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = (hook->seed + i) * 0x9E3779B97F4A7C15 >> i % 64;
    return words;
}

static size_t buffer_size(const struct written *hook, unsigned index)
{
    return mix(hook->seed, index) % (hook->longest + 1);
}

static void put_written(uint32_t number)
{
    const struct written *hook = &written[number];
    const uint64_t *words = payload(hook);
    struct nrm2_bytes buffers[NRM2_MAX_BUFFERS];
    for (unsigned i = 0; i < hook->buffers; i++)
        buffers[i] = (struct nrm2_bytes){words + i, buffer_size(hook, i)};
    if (hook->flags)
        PUT(NRM2_MAJOR_BOOK, NRM2_BOOK_ADDRESS, hook->time, .value_count = 0);
    PUT(0x77, number, hook->time, .values = words, .value_count = hook->values, .buffers = buffers,
        .buffer_count = hook->buffers);
    if (hook->caller)
        PUT(NRM2_MAJOR_BOOK, NRM2_BOOK_CALLER, hook->time, NRM2_VALUES(hook->seed));
    if (hook->metric_mask)
        PUT(NRM2_MAJOR_METRICS, hook->metric_mask, hook->time, .values = words + 1,
            .value_count = __builtin_popcount(hook->metric_mask));
    if (hook->frames)
        image.section.size += nrm2_encode_stack(image_end(), hook->time, words, hook->frames,
                                                hook->frames / 3, NRM2_STACK_COMPLETE);
}

/* Most hooks then have only values, and keep their thread, as in a real trace. */
static bool calm;

static void invent(struct written *hook, bool small)
{
    if (calm && below(30)) {
        hook->seed = below(UINT64_MAX);
        hook->values = below(4);
        return;
    }
    bool large = !small && !below(20);
    hook->seed = below(UINT64_MAX);
    hook->values = below(large ? NRM2_MAX_VALUES + 1 : 4);
    hook->buffers = below(5) ? 0 : below(large ? NRM2_MAX_BUFFERS + 1 : 3);
    hook->longest = large ? NRM2_MAX_BUFFER_SIZE : 20;
    hook->flags = hook->values && !below(10) ? NRM2_HOOK_ADDRESS : 0;
    hook->metric_mask = below(8) ? 0 : below(128);
    hook->frames = below(8) ? 0 : below(large ? 200 : 6);
    hook->caller = !below(8);
}

static int by_time(const void *left, const void *right)
{
    const struct written *a = &written[*(const uint32_t *)left];
    const struct written *b = &written[*(const uint32_t *)right];
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->stream != b->stream ? (int)a->stream - (int)b->stream : (int)(a - b);
}

static void generate(uint64_t seed, uint32_t hooks, bool small)
{
    state = seed << 32;
    uint64_t times[MOST_STREAMS] = {0}, streams = 1 + below(MOST_STREAMS), ids = 0;
    calm = seed % 3 == 1;
    begin_image();
    for (count = 0; count < hooks;) {
        uint32_t stream = below(streams);
        for (uint64_t left = below(small ? 8 : 40) << 2 * calm; left && count < hooks;
             left--, count++) {
            /* Many equal times, and some gaps too long for the merge's keys. */
            uint64_t time = times[stream] += below(200) ? below(4) : below(1ull << 50);
            if (!image.section.size || !below(calm ? 60 : 6)) {
                ids = below(UINT64_MAX);
                PUT(NRM2_MAJOR_BOOK, NRM2_BOOK_THREAD, time, NRM2_VALUES(ids));
            }
            written[count] = (struct written){
                .time = time, .ids = ids, .stream = stream, .section = image.writer.sections};
            invent(&written[count], small);
            put_written(count);
            order[count] = count;
        }
        end_section(NRM2_SECTION_TRACE, stream / 2, stream % 2);
    }
    end_image();
    qsort(order, count, sizeof *order, by_time);
}

static void check_companions(const struct nrm2_hook *hook, const struct written *expected,
                             const uint64_t *words)
{
    assert_int_equal(hook->caller, expected->caller ? expected->seed : 0);
    assert_int_equal(hook->metric_mask, expected->metric_mask);
    assert_int_equal(hook->metric_count, __builtin_popcount(expected->metric_mask));
    assert_memory_equal(hook->metrics, words + 1, hook->metric_count * sizeof *words);
    uint64_t frames[NRM2_MAX_FRAMES];
    assert_int_equal(nrm2_decode_stack(&hook->stack, frames, NRM2_MAX_FRAMES), expected->frames);
    assert_memory_equal(frames, words, expected->frames * sizeof *words);
    assert_int_equal(hook->frame_count, expected->frames);
    assert_int_equal(hook->kernel_frames, expected->frames / 3);
    assert_int_equal(hook->stack_flags, expected->frames ? NRM2_STACK_COMPLETE : 0);
    assert_int_equal(hook->companions_length != 0,
                     expected->caller || expected->metric_mask || expected->frames);
}

static void check_hook(const struct nrm2_hook *hook, uint32_t number)
{
    const struct written *expected = &written[number];
    const uint64_t *words = payload(expected);
    assert_non_null(hook);
    assert_int_equal(hook->minor, number);
    assert_int_equal(hook->major, 0x77);
    assert_int_equal(hook->time, expected->time);
    assert_int_equal(nrm2_ids(hook->pid, hook->tid), expected->ids);
    assert_int_equal(2 * hook->cpu + hook->lane, expected->stream);
    assert_int_equal(hook->flags, expected->flags);
    assert_int_equal(hook->value_count, expected->values);
    assert_memory_equal(hook->values, words, expected->values * sizeof *words);
    assert_int_equal(hook->buffer_count, expected->buffers);
    for (unsigned i = 0; i < expected->buffers; i++) {
        assert_int_equal(hook->buffers[i].size, buffer_size(expected, i));
        assert_memory_equal(hook->buffers[i].data, words + i, hook->buffers[i].size);
    }
    check_companions(hook, expected, words);
}

/* Expects exactly the hooks from `time` on, less those of the sections `first` to `last`. */
static void check_rest(struct nrm2_trace *trace, uint64_t time, size_t first, size_t last)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct written *hook = &written[order[i]];
        if (hook->time >= time && (hook->section < first || hook->section > last))
            check_hook(nrm2_next(trace), order[i]);
    }
    assert_null(nrm2_next(trace));
    assert_null(nrm2_next(trace));
}

static void check_all(struct nrm2_trace *trace, uint64_t time)
{
    check_rest(trace, time, SIZE_MAX, SIZE_MAX);
}

/* Thousands of streams would make the windows this small. */
static void narrow_windows(struct nrm2_trace *trace)
{
    trace->window = NRM2_HOOK_HEADER + 8 * below(60);
    nrm2_seek(trace, 0, 0);
}

static size_t section_at(uint64_t offset)
{
    size_t section = 0;
    while (image.offsets[section + 1] <= offset)
        section++;
    return section;
}

static void hooks_come_out_whole_in_time_order_under_their_threads(void **unused)
{
    (void)unused;
    for (uint64_t seed = 0; seed < 30; seed++) {
        generate(seed, MOST_HOOKS, false);
        struct nrm2_trace *trace = open_image(0);
        check_all(trace, 0);
        narrow_windows(trace);
        check_all(trace, 0);
        assert_true(nrm2_get_info(trace)->complete);
        assert_null(nrm2_get_damage(trace, 0));
        nrm2_close(trace);
    }
}

static void seeking_either_way_resumes_at_the_first_hook_of_that_time(void **unused)
{
    (void)unused;
    for (uint64_t seed = 100; seed < 120; seed++) {
        generate(seed, 400, false);
        struct nrm2_trace *trace = open_image(0);
        if (seed % 2)
            narrow_windows(trace);
        for (int i = 0; i < 10; i++) {
            nrm2_seek(trace, written[below(count)].time, 0);
            for (uint64_t left = below(20); left; left--)
                nrm2_next(trace);
            uint64_t time = written[below(count)].time + below(2);
            nrm2_seek(trace, time, 0);
            check_all(trace, time);
        }
        nrm2_seek(trace, UINT64_MAX, 0);
        assert_null(nrm2_next(trace));
        nrm2_close(trace);
    }
}

static void every_truncation_keeps_exactly_the_whole_sections(void **unused)
{
    (void)unused;
    generate(200, 40, true);
    for (uint64_t size = image.writer.bytes; size--;) {
        cut(size);
        size_t section = section_at(size);
        struct nrm2_damage why;
        struct nrm2_trace *trace = nrm2_open_fd(image.fd, 0, &why);
        assert_int_equal(trace != NULL, section > 0);
        if (trace) {
            check_rest(trace, 0, section, SIZE_MAX);
            assert_false(nrm2_get_info(trace)->complete);
            why = *nrm2_get_damage(trace, 0);
        }
        assert_int_equal(why.offset, image.offsets[section]);
        assert_int_equal(why.kind, size > why.offset ? NRM2_DAMAGE_TRUNCATED
                                   : size            ? NRM2_DAMAGE_UNFINISHED
                                                     : NRM2_DAMAGE_FOREIGN);
        nrm2_close(trace);
    }
}

static void a_changed_byte_costs_exactly_its_section(void **unused)
{
    (void)unused;
    generate(300, 40, true);
    for (uint64_t offset = 0; offset < image.writer.bytes; offset++) {
        unsigned char bits = 1 + below(255);
        size_t section = section_at(offset);
        flip(offset, bits);
        struct nrm2_trace *trace = open_image(0);
        check_rest(trace, 0, section, section);
        assert_false(nrm2_get_info(trace)->complete);
        assert_int_equal(nrm2_get_damage(trace, 0)->offset, image.offsets[section]);
        nrm2_close(trace);
        flip(offset, bits);
    }
}

static void check_bounds(const struct nrm2_hook *hook)
{
    const char *start = (const char *)hook->raw, *end = start + hook->length;
    assert_in_range(hook->major, 1, NRM2_MAJORS - 1);
    assert_in_range((uintptr_t)(hook->values + hook->value_count), (uintptr_t)start,
                    (uintptr_t)end);
    for (unsigned i = 0; i < hook->buffer_count; i++)
        assert_in_range((uintptr_t)hook->buffers[i].data + hook->buffers[i].size, (uintptr_t)start,
                        (uintptr_t)end);
    uint64_t frames[NRM2_MAX_FRAMES];
    assert_int_equal(nrm2_decode_stack(&hook->stack, frames, NRM2_MAX_FRAMES), hook->frame_count);
    assert_true(hook->kernel_frames <= hook->frame_count);
    assert_int_equal(hook->metric_count, __builtin_popcount(hook->metric_mask));
}

static void corruption_that_no_checksum_shows_stays_in_bounds_and_in_order(void **unused)
{
    (void)unused;
    for (uint64_t seed = 400; seed < 1400; seed++) {
        generate(seed, 60, true);
        if (seed % 2)
            make_version_0();
        for (int i = 0; i < 30; i++)
            flip(below(image.writer.bytes), 1 << below(8));
        for (size_t i = 0; i < image.writer.sections; i++)
            set_header(i, get_header(i));
        struct nrm2_trace *trace = nrm2_open_fd(image.fd, NRM2_OPEN_LOSSES, NULL);
        if (!trace)
            continue;
        if (below(2))
            narrow_windows(trace);
        uint64_t time = 0;
        for (const struct nrm2_hook *hook; (hook = nrm2_next(trace)); time = hook->time) {
            assert_true(hook->time >= time);
            check_bounds(hook);
        }
        const struct nrm2_damage *damage;
        for (size_t i = 0; (damage = nrm2_get_damage(trace, i)); i++)
            assert_true(damage->offset <= image.writer.bytes && damage->text[0]);
        nrm2_close(trace);
    }
}

static void check_numbered(struct nrm2_trace *trace, uint64_t from, uint64_t to, uint64_t missing)
{
    for (uint64_t time = from; time <= to; time++) {
        if (time == missing)
            continue;
        const struct nrm2_hook *hook = nrm2_next(trace);
        assert_non_null(hook);
        assert_int_equal(hook->time, time);
        assert_int_equal(hook->values[0], time);
    }
    assert_null(nrm2_next(trace));
}

static void a_long_index_reads_alike_from_a_temporary_file_and_without_one(void **unused)
{
    (void)unused;
    const uint64_t last = MOST_SECTIONS - 2, damaged = last - 1000;
    begin_image();
    for (uint64_t time = 1; time <= last; time++) {
        PUT(0x77, 1, time, NRM2_VALUES(time));
        end_section(NRM2_SECTION_TRACE, time % 3, 0);
    }
    end_image();
    flip(image.offsets[damaged - 1] + HEADER, 1);
    for (int has_folder = 0; has_folder < 2; has_folder++) {
        setenv("TMPDIR", has_folder ? "/tmp" : "/dev/null", 1);
        struct nrm2_trace *trace = open_image(0);
        assert_int_equal(trace->spill.size > 0, has_folder);
        check_numbered(trace, 1, last, damaged);
        nrm2_seek(trace, damaged - 500, 0);
        check_numbered(trace, damaged - 500, last, damaged);
        assert_int_equal(nrm2_get_damage(trace, 0)->offset, image.offsets[damaged - 1]);
        assert_null(nrm2_get_damage(trace, 1));
        nrm2_close(trace);
    }
}

static void streams_that_share_their_pages_keep_their_own_hooks(void **unused)
{
    (void)unused;
    const uint64_t streams = 64, last = streams * 3000;
    begin_image();
    for (uint64_t cpu = 0; cpu < streams; cpu++) {
        for (uint64_t time = 1 + cpu; time <= last; time += streams)
            PUT(0x77, 1, time, NRM2_VALUES(time));
        end_section(NRM2_SECTION_TRACE, cpu, 0);
    }
    end_image();
    struct nrm2_trace *trace = open_image(0);
    assert_non_null(trace->windows);
    check_numbered(trace, 1, last, 0);
    nrm2_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hooks_come_out_whole_in_time_order_under_their_threads),
        cmocka_unit_test(seeking_either_way_resumes_at_the_first_hook_of_that_time),
        cmocka_unit_test(every_truncation_keeps_exactly_the_whole_sections),
        cmocka_unit_test(a_changed_byte_costs_exactly_its_section),
        cmocka_unit_test(corruption_that_no_checksum_shows_stays_in_bounds_and_in_order),
        cmocka_unit_test(a_long_index_reads_alike_from_a_temporary_file_and_without_one),
        cmocka_unit_test(streams_that_share_their_pages_keep_their_own_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
