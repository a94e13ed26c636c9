#include "loader/metadata/mte.h"

#include <errno.h>
#include <unistd.h>

#include "loader/lanes/ring.h"
#include "loader/metadata/compact.h"

/* Norm mode never compacts the log, so the log gets this many times the room. */
#define NORM_STRETCH 8

static uint64_t log_limit(const struct state *state)
{
    uint64_t limit = state->settings.mte_size * state->geometry.cpus;
    if (!state->traits.log_stretches)
        return limit;
    return state->settings.mode == NRM2_MODE_NORM ? NORM_STRETCH * limit
                                                  : 2 * state->mte_compacted + limit;
}

/* Leaves `*size` at `at` if the records cannot all be written, or this process is killed. */
static bool write_at(int fd, uint64_t *size, const struct records *records, uint64_t at)
{
    WRITE_ONCE(*size, at);
    if (pwrite(fd, records->bytes, records->size, (off_t)at) != (ssize_t)records->size)
        return false;
    WRITE_ONCE(*size, at + records->size);
    return at || !ftruncate(fd, (off_t)records->size);
}

static void append_to(struct state *state, int fd, uint64_t *size, const struct records *records)
{
    state->mte_lost += records->dropped;
    if (records->size && (*size > log_limit(state) || !write_at(fd, size, records, *size))) {
        FOR_EACH_RECORD (record, records)
            state->mte_lost++;
    }
}

void mte_append(struct facility *facility, const struct records *records)
{
    append_to(facility->state, facility->mte_fd, &facility->state->mte_size, records);
}

void mte_post(struct facility *facility, struct records *records)
{
    append_to(facility->state, facility->facts_fd, &facility->state->facts_size, records);
    records_free(records);
}

void mte_take_posted(struct facility *facility, struct records *records)
{
    if (records_read(records, facility->facts_fd, 0, facility->state->facts_size))
        WRITE_ONCE(facility->state->facts_size, 0);
}

/* If the flag is still set, a process was killed while moving and lost at least one record. */
void mte_begin_moving(struct state *state)
{
    state->mte_lost += state->mte_moving;
    WRITE_ONCE(state->mte_moving, true);
}

void mte_end_moving(struct state *state)
{
    WRITE_ONCE(state->mte_moving, false);
}

int64_t mte_read_some(const struct facility *facility, uint64_t from, uint64_t most,
                      struct records *records)
{
    *records = (struct records){0};
    uint64_t end = facility->state->mte_size;
    if (end <= from)
        return (int64_t)end;
    bool cut = end - from > most;
    end = cut ? from + most : end;
    if (!records_read(records, facility->mte_fd, from, end - from)) {
        records_free(records);
        return loader_fail(errno, "cannot read %s/" MTE_FILE ": %m", facility->folder);
    }
    if (cut) {
        size_t whole = 0;
        FOR_EACH_RECORD (record, records)
            whole += record_size(record);
        records->size = whole;
        end = whole ? from + whole : end;
    }
    records_sort(records);
    return (int64_t)end;
}

int mte_read(const struct facility *facility, struct records *records)
{
    int64_t end = mte_read_some(facility, 0, UINT64_MAX, records);
    return end < 0 ? (int)end : 0;
}

/* At half of the room that the last compaction left, so that the work stays in proportion. */
bool mte_is_large(const struct state *state)
{
    uint64_t limit = log_limit(state);
    return state->settings.mode != NRM2_MODE_NORM &&
           state->mte_size >= (state->mte_compacted + limit) / 2 &&
           state->mte_size >= state->mte_compacted + limit / 16;
}

static void store(struct facility *facility, const struct records *log)
{
    struct state *state = facility->state;
    mte_begin_moving(state);
    state->mte_lost += !write_at(facility->mte_fd, &state->mte_size, log, 0);
    mte_end_moving(state);
    state->mte_compacted = log->size;
}

void mte_compact(struct facility *facility, struct records *log, uint64_t horizon)
{
    records_compact(log, horizon);
    store(facility, log);
}

void mte_shorten(struct facility *facility, struct records *log)
{
    struct state *state = facility->state;
    uint64_t horizon = state->forgotten;
    FOR_EACH_RECORD (record, log) {
        if ((size_t)((char *)record - log->bytes) < (state->mte_compacted + log->size) / 2)
            horizon = record->time;
    }
    records_compact(log, horizon);
    /* Compacting would free little, so give the log more room and keep the whole window. */
    if (state->traits.log_stretches && log->size > state->mte_size / 8 * 7) {
        state->mte_compacted = state->mte_size;
        return;
    }
    state->forgotten = horizon;
    store(facility, log);
}

uint64_t mte_lost(const struct facility *facility)
{
    return facility->state->mte_lost + rings_lost(facility, LANE_MTE);
}
