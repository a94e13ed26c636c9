#include "loader/metadata/mte.h"

#include <errno.h>
#include <unistd.h>

#include "loader/attach/markers.h"
#include "loader/common/clock.h"
#include "loader/drain/ring.h"
#include "loader/metadata/compact.h"
#include "loader/metadata/names.h"
#include "loader/probes/function_filter.h"
#include "loader/processes/spaces.h"
#include "loader/rootless/mailboxes.h"
#include "loader/uprobes/reattach.h"

static uint64_t log_size(const struct facility *facility)
{
    return facility->state->mte_size;
}

static uint64_t log_limit(const struct state *state)
{
    return state->settings.mte_size * state->geometry.cpus;
}

/* Leaves the log at `at` bytes if the records cannot all be written, or the writer is killed. */
static bool write_at(const struct facility *facility, const struct records *records, uint64_t at)
{
    struct state *state = facility->state;
    WRITE_ONCE(state->mte_size, at);
    if (pwrite(facility->mte_fd, records->bytes, records->size, (off_t)at) !=
        (ssize_t)records->size)
        return false;
    WRITE_ONCE(state->mte_size, at + records->size);
    return at || !ftruncate(facility->mte_fd, (off_t)records->size);
}

static void append(struct facility *facility, struct records *records)
{
    struct state *state = facility->state;
    state->mte_lost += records->dropped;
    uint64_t size = records->size ? log_size(facility) : 0;
    if (records->size && (size > log_limit(state) || !write_at(facility, records, size))) {
        FOR_EACH_RECORD (record, records)
            state->mte_lost++;
    }
    records_free(records);
}

/* A process that was killed while it held records in its memory has lost some, at least one. */
static void begin_moving(struct state *state)
{
    state->mte_lost += state->mte_moving;
    WRITE_ONCE(state->mte_moving, true);
}

static void keep_pending(void *pending, uint64_t ids, const uint64_t *hook)
{
    records_copy(pending, ids, hook, hook[1]);
}

static void empty_lane(struct facility *facility, uint32_t cpu, struct records *pending,
                       enum ring_patience patience)
{
    struct ring ring = ring_of(facility, LANE_MTE, cpu);
    struct stream *stream = &facility->state->streams[stream_index(facility->state, LANE_MTE, cpu)];
    ring_consume(&ring, &stream->cursor, UINT64_MAX, patience, keep_pending, pending);
}

void mte_collect(struct facility *facility, struct records *pending, uint64_t cutoff)
{
    begin_moving(facility->state);
    for (uint32_t cpu = 0; cpu < facility->state->geometry.cpus; cpu++)
        empty_lane(facility, cpu, pending, ring_patience_for(cutoff));
    mailboxes_collect(facility, pending);
    records_sort(pending);
    struct records ready = {.dropped = pending->dropped}, later = {0};
    FOR_EACH_RECORD (record, pending) {
        if (record->time <= cutoff && facility->spaces)
            spaces_apply(facility->spaces, record);
        if (record->time <= cutoff && facility->drain)
            reattach_follow(facility, record, &ready);
        if (record->time <= cutoff && nrm2_word_major(record->word) == NRM2_MAJOR_BOOK)
            markers_notice(facility, record);
        else
            records_copy(record->time <= cutoff ? &ready : &later, record->ids, &record->word,
                         record->time);
    }
    append(facility, &ready);
    records_free(pending);
    *pending = later;
    WRITE_ONCE(facility->state->mte_moving, false);
}

void mte_collect_all(struct facility *facility)
{
    struct records pending = {0};
    mte_collect(facility, &pending, UINT64_MAX);
}

void mte_add_fact(struct facility *facility, const struct nrm2_new_hook *fact)
{
    /* The log's times rise from one batch to the next only if the older records go in first. */
    struct records pending = {0};
    records_add(&pending, 0, fact);
    mte_collect(facility, &pending, UINT64_MAX);
}

int64_t mte_read_some(const struct facility *facility, uint64_t from, uint64_t most,
                      struct records *records)
{
    *records = (struct records){0};
    uint64_t size = log_size(facility);
    if (size <= from)
        return (int64_t)size;
    bool cut = size - from > most;
    size = cut ? from + most : size;
    void *room = records_reserve(records, size - from);
    ssize_t got = room ? pread(facility->mte_fd, room, size - from, (off_t)from) : -1;
    if (got < 0) {
        records_free(records);
        return loader_fail(errno, "cannot read %s/mte: %m", facility->folder);
    }
    records->size = got;
    if (cut) {
        size_t whole = 0;
        FOR_EACH_RECORD (record, records)
            whole += record_size(record);
        records->size = whole;
        size = whole ? from + whole : size;
    }
    records_sort(records);
    return (int64_t)size;
}

int64_t mte_read(const struct facility *facility, uint64_t from, struct records *records)
{
    return mte_read_some(facility, from, UINT64_MAX, records);
}

static void rewrite(struct facility *facility, struct records *records, uint64_t horizon)
{
    function_filter_catch_up(facility);
    records_compact(records, horizon);
    begin_moving(facility->state);
    if (!write_at(facility, records, 0))
        facility->state->mte_lost++;
    WRITE_ONCE(facility->state->mte_moving, false);
    facility->state->mte_compacted = records->size;
    facility->state->mte_rewrites++;
    /* In the other modes a file still to be completed may need them. */
    if (facility->state->settings.mode == NRM2_MODE_WRAP)
        names_forget_jit(facility, records);
    records_free(records);
}

void mte_forget(struct facility *facility, uint64_t horizon)
{
    struct records records;
    names_fold(facility);
    if (mte_read(facility, 0, &records) > 0)
        rewrite(facility, &records, horizon);
}

void mte_trim(struct facility *facility)
{
    struct state *state = facility->state;
    if (state->settings.mode == NRM2_MODE_NORM)
        return;
    /* Half of the room that the last compaction left, so that the work stays in proportion. */
    uint64_t size = log_size(facility), limit = log_limit(state);
    if (size < (state->mte_compacted + limit) / 2 || size < state->mte_compacted + limit / 16)
        return;

    struct progress *file = &state->output_file.progress;
    struct records records;
    if (state->settings.mode == NRM2_MODE_CONT) {
        /* The open file must have all that is dropped. The next one starts from what is alive. */
        if (state->output_file.open && file->mte_saved < size && state->tracing != NRM2_STATE_OFF)
            return;
        bool behind = file->mte_saved < size;
        mte_forget(facility, clock_now());
        file->mte_saved = behind ? 0 : state->mte_compacted;
    } else if (mte_read(facility, 0, &records) > 0) {
        /* The window shrinks with the log, since a quiet lane could hold on to any age of it. */
        FOR_EACH_RECORD (record, &records) {
            if ((size_t)((char *)record - records.bytes) < (state->mte_compacted + size) / 2)
                state->forgotten = record->time;
        }
        rewrite(facility, &records, state->forgotten);
    }
}

uint64_t mte_lost(const struct facility *facility)
{
    return facility->state->mte_lost + rings_lost(facility, LANE_MTE);
}
