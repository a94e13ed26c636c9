#include "loader/processes/moved_code.h"

#include <stdio.h>
#include <sys/uio.h>

#include "elf/placement.h"
#include "loader/processes/mapped_file.h"

/* A JIT compiler maps smaller pieces all the time, and looking at each would be slow. */
#define HUGE_PAGE (2u << 20)
#define SAMPLES 8
#define SAMPLE_SIZE 64
/* The copy may be split into several mappings, each with a file of hugetlbfs. */
#define MOST_NEIGHBOURS 8

/* Most samples, since breakpoints and relocations change a few bytes. */
static bool holds_copy(pid_t tid, uint64_t address, uint64_t size, struct binary *binary,
                       uint64_t offset)
{
    int same = 0;
    for (uint64_t i = 0; i < SAMPLES && size >= SAMPLE_SIZE; i++) {
        char bytes[SAMPLE_SIZE];
        uint64_t at = (size - sizeof bytes) * i / (SAMPLES - 1);
        struct iovec ours = {bytes, sizeof bytes};
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
        struct iovec theirs = {(void *)(uintptr_t)(address + at), sizeof bytes};
        same += process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == sizeof bytes &&
                binary_has_bytes(binary, offset + at, bytes, sizeof bytes);
    }
    return same > SAMPLES / 2;
}

/* `neighbour` is a mapping that still has the binary's file, and so gives the load address. */
static bool find_copy(const struct executable *mapping, const struct executable *neighbour,
                      struct binary *binary, struct executable *original)
{
    struct binary_segment code[BINARY_CODE_SEGMENTS];
    uint64_t biases[BINARY_BIASES];
    size_t code_count = binary_code_segments(binary, code);
    size_t bias_count = binary_load_biases(binary, neighbour->address, neighbour->offset, biases);
    for (size_t i = 0; i < code_count * bias_count; i++) {
        const struct binary_segment *segment = &code[i / bias_count];
        uint64_t first = biases[i % bias_count] + segment->address, last = first + segment->size;
        uint64_t start = MAX(mapping->address, first);
        uint64_t end = MIN(mapping->address + mapping->size, last);
        uint64_t offset = segment->offset + start - first;
        if (start < end &&
            holds_copy(live_thread((pid_t)mapping->pid), start, end - start, binary, offset)) {
            *original = (struct executable){mapping->pid, mapping->time, start,
                                            end - start,  offset,        .file = neighbour->file};
            return true;
        }
    }
    return false;
}

/* Tries the nearest binary from entry number `at` on, going up or down by `step`. */
static int try_neighbour(struct facility *facility, const struct executable *mapping,
                         const struct maps *maps, size_t at, int step, struct executable *original,
                         char *path)
{
    for (int tries = 0; tries < MOST_NEIGHBOURS && at < maps->count; tries++, at += step) {
        struct executable neighbour =
            executable_of((pid_t)mapping->pid, mapping->time, &maps->entries[at]);
        int located = mapped_file_locate(facility, &neighbour);
        struct binary *binary = located < 0 ? NULL : binary_open(executable_open(located));
        bool is_binary = binary, found = binary && find_copy(mapping, &neighbour, binary, original);
        binary_close(binary);
        if (found) {
            snprintf(path, PATH_MAX, "%s", neighbour.path);
            original->path = path;
            return located;
        }
        close_if_open(located);
        if (is_binary)
            break;
    }
    return -1;
}

int moved_code_locate(struct facility *facility, const struct executable *mapping,
                      struct executable *original, char *path)
{
    struct maps maps;
    if (mapping->size < HUGE_PAGE || !mapping->pid || read_maps((pid_t)mapping->pid, &maps))
        return -1;
    size_t at = 0;
    while (at < maps.count && maps.entries[at].end <= mapping->address)
        at++;
    int located = try_neighbour(facility, mapping, &maps, at - 1, -1, original, path);
    if (located < 0)
        located = try_neighbour(facility, mapping, &maps, at + 1, 1, original, path);
    maps_free(&maps);
    return located;
}
