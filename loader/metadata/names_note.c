/* The distinct addresses in the hooks of a file. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "loader/common/clock.h"
#include "loader/metadata/names.h"
#include "names/addresses.h"
#include "names/keymap.h"

#define RECENT_BITS 13
#define MOST_ADDRESSES (1u << 20)
/* Applications also put addresses of data into address hooks, without end. */
#define MOST_OF_ADDRESS_HOOKS (MOST_ADDRESSES / 8)

#define FUNCTION_SHAPE \
    ((uint32_t)nrm2_word(NRM2_HOOK_HEADER + 8, NRM2_TYPE_VALUES, NRM2_MAJOR_FUNCTION, 0))

struct gathering {
    uint64_t epoch; /* the file's, when this was started */
    struct keymap seen;
    size_t of_address_hooks;
    struct records wants; /* of the output: only those not yet in the folder */
    uint64_t recent[1 << RECENT_BITS];
};

struct facility_names *facility_names(struct facility *facility)
{
    if (!facility->names)
        facility->names = calloc(1, sizeof *facility->names);
    return facility->names;
}

static void drop(struct gathering **gathering)
{
    if (!*gathering)
        return;
    keymap_free(&(*gathering)->seen, NULL);
    records_free(&(*gathering)->wants);
    free(*gathering);
    *gathering = NULL;
}

void names_close(struct facility *facility)
{
    struct facility_names *names = facility->names;
    if (!names)
        return;
    drop(&names->gatherings[0]);
    drop(&names->gatherings[1]);
    for (size_t i = 0; i < names->held_count; i++)
        close(names->held[i]);
    free(names);
    facility->names = NULL;
}

static int open_wants(const struct facility *facility, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" NAMES_FILE, facility->folder);
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
}

static void store(const struct facility *facility, const struct records *wants, int flag)
{
    int fd = open_wants(facility, O_WRONLY | O_CREAT | flag);
    if (fd < 0)
        return;
    off_t before = lseek(fd, 0, SEEK_END);
    /* A torn record would spoil all later ones. */
    if (write(fd, wants->bytes, wants->size) != (ssize_t)wants->size && ftruncate(fd, before))
        errno = 0;
    close(fd);
}

bool names_read_records(int fd, struct records *records)
{
    off_t size = lseek(fd, 0, SEEK_END);
    void *room = size > 0 ? records_reserve(records, size) : NULL;
    if (!room || pread(fd, room, size, 0) != size)
        return false;
    records->size += size;
    return true;
}

struct records names_wants(const struct facility *facility, bool of_output)
{
    struct records wants = {0};
    int fd = of_output ? open_wants(facility, O_RDONLY) : -1;
    if (fd >= 0) {
        names_read_records(fd, &wants);
        close(fd);
    } else if (!of_output && facility->names && facility->names->gatherings[0]) {
        FOR_EACH_RECORD (record, &facility->names->gatherings[0]->wants)
            records_copy(&wants, record->ids, &record->word, 0);
    }
    return wants;
}

void names_replace_wants(struct facility *facility, const struct records *wants)
{
    store(facility, wants, O_TRUNC);
    facility->state->output_file.progress.names_epoch = clock_now();
}

void names_begin(struct sink *sink)
{
    if (sink_is_output(sink))
        names_replace_wants(sink->facility, &(struct records){0});
    else if (sink->facility->names)
        drop(&sink->facility->names->gatherings[0]);
}

static struct gathering *gathering_of(struct sink *sink)
{
    struct facility_names *names = facility_names(sink->facility);
    if (!names)
        return NULL;
    struct gathering **gathering = &names->gatherings[sink_is_output(sink)];
    if (*gathering && (*gathering)->epoch != sink->progress->names_epoch)
        drop(gathering);
    if (!*gathering && (*gathering = calloc(1, sizeof **gathering)))
        (*gathering)->epoch = sink->progress->names_epoch;
    return *gathering;
}

static __attribute__((noinline)) void add(struct gathering *gathering, uint32_t pid,
                                          uint64_t address)
{
    pid = is_kernel_address(address) ? 0 : pid;
    if (gathering->seen.count < MOST_ADDRESSES && !keymap_get(&gathering->seen, pid, address) &&
        keymap_put(&gathering->seen, pid, address, gathering))
        records_add(
            &gathering->wants, nrm2_ids(pid, 0),
            &(struct nrm2_new_hook){NRM2_MAJOR_BOOK, NRM2_BOOK_CALLER, 0, NRM2_VALUES(address)});
}

static inline void want(struct gathering *gathering, uint32_t pid, uint64_t address)
{
    uint64_t key = (address + pid * 0xD6E8FEB86659FD93ull) * 0x9E3779B97F4A7C15ull;
    uint64_t *recent = &gathering->recent[key >> (64 - RECENT_BITS)];
    if (__builtin_expect(*recent != key, 0)) {
        *recent = key;
        add(gathering, pid, address);
    }
}

/* The words are the count of values, kernel frames, flags, and the size of the buffer. */
static void want_stack(struct gathering *gathering, uint32_t pid, const uint64_t *hook)
{
    uint64_t addresses[NRM2_MAX_FRAMES], length = nrm2_word_length(*hook);
    if (length < 6 * sizeof *hook || hook[2] != 2 || hook[5] > length - 6 * sizeof *hook)
        return;
    size_t count = stack_addresses(&(struct nrm2_buffer){hook + 6, hook[5]}, hook[3], addresses);
    for (size_t i = 0; i < count; i++)
        want(gathering, pid, addresses[i]);
}

static void want_own(struct gathering *gathering, uint32_t pid, const uint64_t *hook,
                     bool is_address_hook)
{
    int index = address_value(nrm2_word_major(*hook), nrm2_word_minor(*hook), is_address_hook);
    if (index < 0 || nrm2_word_length(*hook) < NRM2_HOOK_HEADER + 8u * (index + 1) ||
        (is_address_hook && gathering->of_address_hooks >= MOST_OF_ADDRESS_HOOKS))
        return;
    size_t before = gathering->seen.count;
    want(gathering, pid, hook[2 + index]);
    gathering->of_address_hooks += is_address_hook ? gathering->seen.count - before : 0;
}

static void walk(struct gathering *gathering, const uint64_t *hook, const uint64_t *end)
{
    uint32_t pid = 0;
    for (bool announced = false; hook < end; hook += nrm2_word_length(*hook) / 8) {
        /* Function hooks come in long runs. An entry is 8 bytes longer than an exit. */
        while ((uint32_t)*hook == FUNCTION_SHAPE || (uint32_t)*hook == FUNCTION_SHAPE + 8) {
            want(gathering, pid, hook[2]);
            hook += nrm2_word_length(*hook) / 8;
            if (hook >= end)
                return;
        }
        uint32_t minor = nrm2_word_minor(*hook), type = nrm2_word_type(*hook);
        bool is_book = nrm2_word_major(*hook) == NRM2_MAJOR_BOOK;
        bool has_value = type == NRM2_TYPE_VALUES && nrm2_word_length(*hook) > NRM2_HOOK_HEADER;
        if (has_value && !is_book)
            want_own(gathering, pid, hook, announced);
        else if (has_value && minor == NRM2_BOOK_THREAD)
            pid = hook[2] >> 32;
        else if (has_value && minor == NRM2_BOOK_CALLER)
            want(gathering, pid, hook[2] - 1);
        else if (is_book && minor == NRM2_BOOK_STACK && type == NRM2_TYPE_MIXED)
            want_stack(gathering, pid, hook);
        announced = is_book && minor == NRM2_BOOK_ADDRESS;
    }
}

size_t names_note(struct sink *sink, const uint64_t *hooks, size_t size)
{
    struct gathering *gathering = gathering_of(sink);
    if (!gathering)
        return 0;
    size_t before = gathering->seen.count;
    walk(gathering, hooks, hooks + size / 8);
    if (sink_is_output(sink) && gathering->wants.size) {
        store(sink->facility, &gathering->wants, O_APPEND);
        gathering->wants.size = 0;
    }
    return gathering->seen.count - before;
}
