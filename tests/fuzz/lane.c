/*
 * The drain's check of a direct lane. A trace's sections play the lane's, one after the other, and
 * whatever the check lets through must be a stream that the reader takes without complaint.
 */
#include <stdlib.h>
#include <string.h>

#include "bpf/layout.h"
#include "loader/lanes/check.h"
#include "nrm2/nrm2.h"
#include "nrm2/writer.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/sections.h"

#define NOW 10000000000ull
#define CLOCK_ERROR 2000000 /* what the check allows, and a tick for each hook that it moves */

static struct scratch file;

static void require_sound(const uint64_t *words, uint32_t size, const struct check *check)
{
    REQUIRE(check->start <= check->end && check->end <= size);
    REQUIRE(check->spoiled || check->end == size);
    uint32_t hooks = 0, at = check->start;
    for (; at < check->end; at += nrm2_word_length(words[at / 8]), hooks++) {
        uint32_t major = nrm2_word_major(words[at / 8]), minor = nrm2_word_minor(words[at / 8]);
        bool is_thread = major == NRM2_MAJOR_BOOK && minor == NRM2_BOOK_THREAD;
        REQUIRE(hooks || is_thread);
        /* A writer cannot forge kernel events, mappings, losses or totals. */
        REQUIRE(is_marker_major(major) || is_thread ||
                (major == NRM2_MAJOR_BOOK &&
                 (minor == NRM2_BOOK_ADDRESS || minor == NRM2_BOOK_CALLER)));
        REQUIRE(words[at / 8 + 1] <= check->newest);
    }
    REQUIRE(at == check->end && hooks == check->hooks + check->bookkeeping);
    REQUIRE(check->application == check->hooks && check->newest <= NOW + CLOCK_ERROR);
}

static void require_readable(struct nrm2_writer *writer, uint64_t hooks)
{
    uint64_t end[NRM2_HOOK_HEADER / 8];
    struct nrm2_section final = {.type = NRM2_SECTION_FINAL_MTE, .hooks = 1, .data = end};
    final.size =
        nrm2_encode(end, &(struct nrm2_new_hook){.major = NRM2_MAJOR_BOOK, .minor = NRM2_BOOK_END});
    REQUIRE(!nrm2_write_section(writer, file.fd, &final));
    struct nrm2_trace *trace = nrm2_open(file.path, NRM2_OPEN_LOSSES, NULL);
    REQUIRE(trace);
    uint64_t read = 0, before = 0;
    for (const struct nrm2_hook *hook; (hook = nrm2_next(trace)); before = hook->time)
        REQUIRE(!read++ || hook->time > before);
    REQUIRE(read == hooks && !nrm2_get_damage(trace, 0));
    nrm2_close(trace);
}

void fuzz(uint8_t *data, size_t size)
{
    static struct sections lane;
    struct nrm2_writer writer = {.cpus = 1};
    uint64_t floor = 0, hooks = 0;
    sections_read(&lane, data, size);
    scratch_fill(&file, "", 0);
    for (const struct section *held = lane.items; held < lane.items + lane.count; held++) {
        /* A block of its own, so that a step past either end is seen. */
        uint32_t bytes = 8 * held->count;
        uint64_t *words = malloc(bytes + !bytes);
        REQUIRE(words);
        memcpy(words, held->words, bytes);
        struct check check = {.direct = true,
                              .from = held->header.lost32,
                              .not_before = held->header.lost,
                              .now = NOW,
                              .floor = floor};
        check_section(words, bytes, &check);
        require_sound(words, bytes, &check);
        struct nrm2_section section = {.type = NRM2_SECTION_TRACE,
                                       .lane = NRM2_LANE_DIRECT,
                                       .newest_time = check.newest,
                                       .data = words + check.start / 8,
                                       .size = check.end - check.start};
        REQUIRE(!section.size || !nrm2_write_section(&writer, file.fd, &section));
        floor = check.floor;
        hooks += check.hooks;
        free(words);
    }
    require_readable(&writer, hooks);
}
