/* Builds NRM2 files in memory, sound or spoiled, for the tests of the reader. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nrm2/reader/reader.h"
#include "nrm2/stack.h"
#include "nrm2/writer.h"

#include <cmocka.h>

#define HEADER NRM2_SECTION_HEADER
#define MOST_SECTIONS 12288

struct image {
    int fd;
    struct nrm2_writer writer;
    uint64_t offsets[MOST_SECTIONS + 1]; /* of each section, and of the end */
    struct nrm2_section section;         /* the one being filled */
    uint64_t words[1 << 18];
};

static struct image image = {.fd = -1};

static inline void begin_image(void)
{
    if (image.fd >= 0)
        close(image.fd);
    image.fd = memfd_create("trace", 0);
    assert_true(image.fd >= 0);
    image.writer = (struct nrm2_writer){.cpus = 64, .start_time = 1};
    image.section = (struct nrm2_section){0};
}

static inline uint64_t *image_end(void)
{
    return image.words + image.section.size / 8;
}

static inline void put(const struct nrm2_new_hook *hook)
{
    image.section.size += nrm2_encode(image_end(), hook);
    image.section.newest_time = hook->time;
}

#define PUT(code, subcode, at, ...) \
    put(&(struct nrm2_new_hook){.major = (code), .minor = (subcode), .time = (at), __VA_ARGS__})

static inline void end_section(uint32_t type, uint32_t cpu, uint32_t lane)
{
    assert_true(image.writer.sections < MOST_SECTIONS);
    image.section.type = type;
    image.section.cpu = cpu;
    image.section.lane = lane;
    image.section.data = image.words;
    assert_int_equal(nrm2_write_section(&image.writer, image.fd, &image.section), 0);
    image.offsets[image.writer.sections] = image.writer.bytes;
    image.section = (struct nrm2_section){0};
}

static inline void end_image(void)
{
    PUT(NRM2_MAJOR_BOOK, NRM2_BOOK_END, 1, .value_count = 0);
    end_section(NRM2_SECTION_FINAL_MTE, 0, 0);
}

static inline void get_bytes(uint64_t offset, void *to, size_t size)
{
    assert_int_equal(pread(image.fd, to, size, (off_t)offset), size);
}

static inline void set_bytes(uint64_t offset, const void *from, size_t size)
{
    assert_int_equal(pwrite(image.fd, from, size, (off_t)offset), size);
}

static inline void flip(uint64_t offset, unsigned char bits)
{
    unsigned char byte;
    get_bytes(offset, &byte, 1);
    byte ^= bits;
    set_bytes(offset, &byte, 1);
}

static inline void cut(uint64_t size)
{
    assert_int_equal(ftruncate(image.fd, (off_t)size), 0);
}

static inline struct nrm2_section_header get_header(size_t section)
{
    struct nrm2_section_header header;
    get_bytes(image.offsets[section], &header, HEADER);
    return header;
}

/* Stores the header with the checksums that its version calls for. */
static inline void set_header(size_t section, struct nrm2_section_header header)
{
    size_t size = image.offsets[section + 1] - image.offsets[section] - HEADER;
    get_bytes(image.offsets[section] + HEADER, image.words, size);
    header.header_checksum = header.data_checksum = 0;
    if (header.version) {
        header.data_checksum = nrm2_checksum(image.words, size);
        header.header_checksum = nrm2_checksum(&header, HEADER);
    }
    set_bytes(image.offsets[section], &header, HEADER);
}

/* Performance Inspector leaves the end of every header zero. */
static inline void make_version_0(void)
{
    size_t from = offsetof(struct nrm2_section_header, version);
    for (size_t i = 0; i < image.writer.sections; i++)
        set_bytes(image.offsets[i] + from, (const char[HEADER]){0}, HEADER - from);
}

static inline struct nrm2_trace *open_image(unsigned flags)
{
    struct nrm2_trace *trace = nrm2_open_fd(image.fd, flags, NULL);
    assert_non_null(trace);
    return trace;
}
