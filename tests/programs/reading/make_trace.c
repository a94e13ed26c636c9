/*
 * Writes made-up traces to standard output, for the tests of the reading commands.
 *   make_trace story                           a few hooks of every kind; nothing is lost
 *   make_trace troubled                        the same, with every kind of loss
 *   make_trace bytes                           a buffer and a thread's name with each byte in them
 *   make_trace many HOOKS CPUS [SECTION_SIZE]  hooks with two values, spread over both lanes
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nrm2/writer.h"

#define START 5000000000ull
#define TEXT(text)             \
    {                          \
        text, sizeof(text) - 1 \
    }

struct stream {
    struct nrm2_section section;
    uint64_t *words;
};

static struct nrm2_writer writer = {.cpus = 2, .interval_id = 1, .start_time = START};
static size_t section_size = 64 << 10;

static struct stream open_stream(uint32_t type, uint32_t cpu, uint32_t lane)
{
    uint64_t *words = malloc(section_size + NRM2_MAX_HOOK);
    if (!words)
        exit(1);
    return (struct stream){{.type = type, .cpu = cpu, .lane = lane, .data = words}, words};
}

static void flush(struct stream *stream)
{
    if (nrm2_write_section(&writer, STDOUT_FILENO, &stream->section))
        exit(1);
    stream->section.size = stream->section.hooks = 0;
}

static void close_stream(struct stream *stream)
{
    flush(stream);
    free(stream->words);
}

static void put(struct stream *stream, const struct nrm2_new_hook *hook)
{
    stream->section.size += nrm2_encode(stream->words + stream->section.size / 8, hook);
    stream->section.hooks++;
    stream->section.newest_time = hook->time;
}

#define PUT(stream, code, subcode, at, ...) \
    put(stream, &(struct nrm2_new_hook){    \
                    .major = (code), .minor = (subcode), .time = START + (at), __VA_ARGS__})
#define THREAD(stream, at, pid, tid) \
    PUT(stream, NRM2_MAJOR_BOOK, NRM2_BOOK_THREAD, at, NRM2_VALUES(nrm2_ids(pid, tid)))

static void write_opening(bool troubled)
{
    struct stream mte = open_stream(NRM2_SECTION_MTE, 0, 0);
    mte.section.lost = troubled ? 3 : 0;
    PUT(&mte, NRM2_MAJOR_FACT, NRM2_FACT_TIME_BASE, -900, NRM2_VALUES(1000000000));
    PUT(&mte, NRM2_MAJOR_FACT, NRM2_FACT_CYCLES, -900,
        NRM2_VALUES(2500000000, 1700000000000000000));
    PUT(&mte, NRM2_MAJOR_FACT, NRM2_FACT_ORIGIN, -900, NRM2_VALUES(NRM2_MODE_CONT, 100),
        NRM2_BUFFERS(TEXT("box"), TEXT("6.1.0"), TEXT("x86_64"), TEXT("server --port 80")));
    PUT(&mte, NRM2_MAJOR_FACT, NRM2_FACT_OPENED, -900, NRM2_VALUES(0));
    THREAD(&mte, -500, 100, 100);
    PUT(&mte, NRM2_MAJOR_MTE, NRM2_MTE_NAME, -500, NRM2_VALUES(100), NRM2_BUFFERS(TEXT("server")));
    PUT(&mte, NRM2_MAJOR_MTE, NRM2_MTE_MAPPING, -500, NRM2_VALUES(100, 0x2000, 0, 0, 0x400000),
        NRM2_BUFFERS(TEXT("/usr/bin/server")));
    THREAD(&mte, 0, 0, 0);
    PUT(&mte, NRM2_MAJOR_FACT, NRM2_FACT_STATE, 0, NRM2_VALUES(NRM2_STATE_ON));
    THREAD(&mte, 1000, 100, 101);
    PUT(&mte, NRM2_MAJOR_MTE, NRM2_MTE_TASK, 1000, NRM2_VALUES(101, 100, NRM2_TASK_THREAD));
    PUT(&mte, NRM2_MAJOR_MTE, NRM2_MTE_NAME, 5000, NRM2_VALUES(101),
        NRM2_BUFFERS(TEXT("=1+1\033[2J\xff")));
    close_stream(&mte);
}

static void write_story(bool troubled)
{
    struct stream kernel = open_stream(NRM2_SECTION_TRACE, 0, NRM2_LANE_KERNEL);
    THREAD(&kernel, 1000, 100, 100);
    PUT(&kernel, NRM2_MAJOR_SCHED, NRM2_SCHED_WAKEUP, 1000, NRM2_VALUES(100, 101, NRM2_WAKE_NEW));
    PUT(&kernel, NRM2_MAJOR_TPROF, NRM2_TPROF_USER, 3000, NRM2_VALUES(100, 100, 0x400123));
    PUT(&kernel, NRM2_MAJOR_METRICS, 1, 3000, NRM2_VALUES(7));
    PUT(&kernel, NRM2_MAJOR_SCHED, NRM2_SCHED_DISPATCH, 7000,
        NRM2_VALUES(0, 0, NRM2_TASK_SLEEPING));
    close_stream(&kernel);

    struct stream direct = open_stream(NRM2_SECTION_TRACE, 1, NRM2_LANE_DIRECT);
    THREAD(&direct, 2000, 100, 101);
    PUT(&direct, 0x77, 1, 2000, NRM2_VALUES(42, UINT64_MAX));
    PUT(&direct, NRM2_MAJOR_BOOK, NRM2_BOOK_ADDRESS, 4000, .value_count = 0);
    PUT(&direct, 0x78, NRM2_MINOR_EXIT | 2, 4000, NRM2_VALUES(0x400200));
    flush(&direct);
    if (troubled) {
        direct.section.lost = 1234;
        PUT(&direct, NRM2_MAJOR_BOOK, NRM2_BOOK_LOSS, 5500, NRM2_VALUES(1234));
    }
    THREAD(&direct, 6000, 100, 101);
    PUT(&direct, 0x77, 2, 6000, NRM2_VALUES(7),
        NRM2_BUFFERS(TEXT("é \"a\",\n\033"), TEXT("\0\xff"), TEXT("")));
    close_stream(&direct);
}

static void write_bytes(void)
{
    struct stream mte = open_stream(NRM2_SECTION_MTE, 1, 0);
    struct stream direct = open_stream(NRM2_SECTION_TRACE, 1, NRM2_LANE_DIRECT);
    THREAD(&direct, 7000, 100, 101);
    for (unsigned byte = 0; byte < 256; byte++) {
        const unsigned char text[] = {'x', byte, '='};
        PUT(&mte, NRM2_MAJOR_MTE, NRM2_MTE_NAME, 7000 + byte, NRM2_VALUES(101),
            NRM2_BUFFERS({text + 1, 2}));
        PUT(&direct, 0x77, byte, 7000 + byte, NRM2_BUFFERS({text, 3}));
    }
    close_stream(&mte);
    close_stream(&direct);
}

static void write_many(uint64_t hooks, uint32_t cpus)
{
    uint32_t count = 2 * cpus;
    struct stream *streams = calloc(count, sizeof *streams);
    if (!streams)
        exit(1);
    for (uint32_t i = 0; i < count; i++)
        streams[i] = open_stream(NRM2_SECTION_TRACE, i / 2, i % 2);
    uint64_t random = 1;
    for (uint64_t number = 0; number < hooks; number++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        struct stream *stream = &streams[(random >> 33) % count];
        uint64_t time = 10000 + 25 * number;
        if (stream->section.size + 32 > section_size)
            flush(stream);
        if (!stream->section.size)
            THREAD(stream, time, 100, 100);
        PUT(stream, 0x77, 1, time, NRM2_VALUES(number, stream->section.cpu));
    }
    for (uint32_t i = 0; i < count; i++)
        close_stream(&streams[i]);
    free(streams);
}

static void write_final(bool troubled, uint64_t time)
{
    struct stream final = open_stream(NRM2_SECTION_FINAL_MTE, 0, 0);
    if (troubled) {
        PUT(&final, NRM2_MAJOR_BOOK, NRM2_BOOK_REFUSED, time,
            NRM2_VALUES(NRM2_REFUSED_MAJOR, 2, 0x12));
        PUT(&final, NRM2_MAJOR_BOOK, NRM2_BOOK_REFUSED, time,
            NRM2_VALUES(NRM2_REFUSED_NULL, 1, 0x77));
        PUT(&final, NRM2_MAJOR_BOOK, NRM2_BOOK_WRAPPED, time, NRM2_VALUES(START + 2000));
        PUT(&final, NRM2_MAJOR_BOOK, NRM2_BOOK_LATE, time, NRM2_VALUES(100),
            NRM2_BUFFERS(TEXT("/opt/\033plugin.so")));
        PUT(&final, NRM2_MAJOR_BOOK, NRM2_BOOK_MISSED, time, NRM2_VALUES(5));
        PUT(&final, NRM2_MAJOR_BOOK, NRM2_BOOK_SPOILED, time, NRM2_VALUES(6));
    }
    PUT(&final, NRM2_MAJOR_BOOK, NRM2_BOOK_END, time, .value_count = 0);
    close_stream(&final);
}

int main(int argc, char **argv)
{
    if (argc == 2) {
        bool troubled = !strcmp(argv[1], "troubled");
        write_opening(troubled);
        if (!strcmp(argv[1], "bytes"))
            write_bytes();
        else
            write_story(troubled);
        write_final(troubled, 8000);
        return 0;
    }
    if (argc < 4) {
        fputs("usage: make_trace story | troubled | bytes | many HOOKS CPUS [SECTION_SIZE]\n",
              stderr);
        return 2;
    }
    uint64_t hooks = strtoull(argv[2], NULL, 0);
    writer.cpus = strtoul(argv[3], NULL, 0);
    if (argc > 4)
        section_size = strtoul(argv[4], NULL, 0);
    write_opening(false);
    write_many(hooks, writer.cpus);
    write_final(false, 10000 + 25 * hooks);
    return 0;
}
