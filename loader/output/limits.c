#include "loader/output/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "loader/lanes/ring.h"
#include "loader/output/trim_buffer.h"
#include "nrm2/reader/reader.h"

#define KB 1024ull
#define LEAST_SIZE(cpus) (32 * KB + 2 * KB * (cpus))
#define TOTALS (4 * KB)
#define LATE_HOOK (sizeof(struct facility_late) + 32)
/* What reaches the log between the last hook that fits and the end of tracing. */
#define LAST_MTE (2 * KB)
/* Generous for C. Long C++ names are shared by many addresses. */
#define NAME_BYTES 128
#define MODULES_BYTES (2 * KB)

int limits_check(const struct facility_limits *limits)
{
    uint64_t least = LEAST_SIZE(machine_cpus());
    if (limits->size && limits->size < least)
        return loader_fail(EINVAL,
                           "%" PRIu64 " bytes are too few for a whole trace of this machine; give "
                           "--max-size at least %" PRIu64 "K",
                           limits->size, least >> 10);
    if (limits->queue_size > FACILITY_MAX_LANE)
        return loader_fail(EINVAL, "the queue can take at most %llu MB; choose a smaller one",
                           FACILITY_MAX_LANE >> 20);
    return 0;
}

uint64_t limits_room_for_totals(const struct writer *writer)
{
    uint64_t size = limits_of(writer)->size;
    return excess(size ?: INT64_MAX, writer->progress->writer.bytes);
}

uint64_t limits_room_before_totals(const struct writer *writer)
{
    uint32_t late = writer->state->late_count;
    return excess(limits_room_for_totals(writer), TOTALS + late * LATE_HOOK);
}

/* Any stream may need one more section, for its losses. */
static uint64_t ends_of_streams(const struct writer *writer)
{
    return stream_index(writer->state, LANE_MTE, 0) * (SECTION_HEADER + LOSS_HOOK);
}

/* The trim buffer is written last, so reserve its size, up to half of the room. */
static uint64_t beside_trim_buffer(const struct writer *writer, uint64_t room)
{
    uint64_t buffered = trim_buffer_size(writer);
    return room - (MIN(buffered, room / 2));
}

uint64_t limits_room_for_names(const struct writer *writer)
{
    uint64_t ends = writer->trim_buffer ? ends_of_streams(writer) : 0;
    return beside_trim_buffer(writer, excess(limits_room_before_totals(writer), ends));
}

static uint64_t names_estimate(const struct writer *writer)
{
    const struct facility_limits *limits = limits_of(writer);
    uint64_t addresses = writer->progress->addresses;
    uint64_t size = addresses ? MODULES_BYTES + addresses * NAME_BYTES / (1 + limits->compress) : 0;
    return MIN(size, limits->size / 3);
}

uint64_t limits_room_for_mte(const struct writer *writer)
{
    return beside_trim_buffer(writer, excess(limits_room_before_totals(writer),
                                             ends_of_streams(writer) + names_estimate(writer)));
}

uint64_t limits_unsaved_mte(const struct writer *writer)
{
    return excess(writer->state->mte_size, writer->progress->mte_saved);
}

uint64_t limits_room_for_hooks(const struct writer *writer)
{
    return excess(limits_room_for_mte(writer), limits_unsaved_mte(writer) + LAST_MTE);
}

/* Counts bytes: a quiet lane's sections are nearly empty, so their number only measures time. */
uint64_t limits_room_in_sections(const struct writer *writer)
{
    uint64_t sections = limits_of(writer)->sections, bytes;
    if (!sections || __builtin_mul_overflow(sections, writer->state->geometry.section_size, &bytes))
        return INT64_MAX;
    return excess(bytes, writer->progress->totals.hook_bytes);
}

bool limits_are_near(const struct writer *writer, const struct facility *facility)
{
    return limits_apply(writer) && rings_buffered(facility) >= MIN(limits_room_for_hooks(writer),
                                                                   limits_room_in_sections(writer));
}

struct piece limits_cut(const uint64_t *hooks, uint32_t size, uint64_t most)
{
    struct piece piece = {0}, best = {0};
    for (bool announced = false; piece.size <= most;) {
        const uint64_t *hook = hooks + piece.size / 8;
        if (piece.size == size)
            return piece;
        if (piece.hooks && !announced && !nrm2_companion_kind(*hook))
            best = piece;
        uint32_t major = nrm2_word_major(*hook), minor = nrm2_word_minor(*hook);
        bool is_book = major == NRM2_MAJOR_BOOK, is_thread = is_book && minor == NRM2_BOOK_THREAD;
        announced = is_thread || (is_book && minor == NRM2_BOOK_ADDRESS);
        if (is_thread)
            piece.ids = hook[2];
        if (is_book || major == NRM2_MAJOR_METRICS)
            piece.bookkeeping++;
        else
            piece.hooks++;
        piece.application += is_marker_major(major);
        piece.newest = hook[1];
        piece.size += nrm2_word_length(*hook);
    }
    return best;
}

/* After the count of values come the place in the block and the block's size. */
void limits_drop_module(struct records *names)
{
    size_t start = 0, end = 0, block = 0;
    FOR_EACH_RECORD (record, names) {
        size_t at = (char *)record - names->bytes;
        block = record->payload[1] ? block : at;
        if (at + record_size(record) - block > end - start) {
            start = block;
            end = at + record_size(record);
        }
    }
    memmove(names->bytes + start, names->bytes + end, names->size - end);
    names->size = end ? names->size - (end - start) : 0;
}
