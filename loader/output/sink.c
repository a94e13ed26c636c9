#include "loader/output/sink.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "loader/attach/programs.h"
#include "loader/common/clock.h"
#include "loader/metadata/mte.h"
#include "loader/metadata/names.h"
#include "loader/metadata/settings_fact.h"
#include "loader/output/limits.h"
#include "loader/output/trim_buffer.h"
#include "loader/output/undo.h"

/* Room for a header, a late hook and the totals that follow. */
#define AFTER_LATE 1280

#define TEXT(string)           \
    {                          \
        string, strlen(string) \
    }

/* Records on their way into sections. */
struct batch {
    struct sink *sink;
    struct nrm2_section section;
    uint32_t listed; /* how many of the section's hooks are not bookkeeping */
    uint64_t floor;
    bool measuring; /* only add up `stored` */
    uint64_t stored;
};

static int flush(struct batch *batch)
{
    struct sink *sink = batch->sink;
    struct nrm2_section *section = &batch->section;
    section->data = sink->facility->buffer;
    section->lost = mte_lost(sink->facility) + sink->progress->totals.limit_mte_lost;
    int status = 0;
    if (batch->measuring)
        batch->stored += SECTION_HEADER + append_form(sink, section).size;
    else
        status = append_section(sink, section, &(struct change){.hooks = batch->listed});
    section->size = section->hooks = batch->listed = 0;
    return status;
}

/* Once a record has been left out all later ones are, as they may depend on it. */
static bool has_room(const struct batch *batch, size_t length)
{
    const struct sink *sink = batch->sink;
    size_t size = batch->section.size + NRM2_THREAD_HOOK + length;
    return size <= sink->facility->state->geometry.section_size &&
           (batch->section.type != NRM2_SECTION_MTE || !limits_of(sink)->size ||
            (!sink->progress->totals.limit_mte_lost &&
             SECTION_HEADER + size <= limits_room_for_mte(sink)));
}

static int add_records(struct batch *batch, const struct records *records)
{
    struct nrm2_section *section = &batch->section;
    struct facility_file *totals = &batch->sink->progress->totals;
    uint64_t *buffer = batch->sink->facility->buffer, ids = 0;
    FOR_EACH_RECORD (record, records) {
        size_t length = nrm2_word_length(record->word);
        int status = section->size && !has_room(batch, length) ? flush(batch) : 0;
        if (status)
            return status;
        if (!section->size && !has_room(batch, length)) {
            totals->limit_mte_lost++;
            totals->full = true;
            continue;
        }
        if (record->time > batch->floor)
            batch->floor = record->time;
        section->newest_time = batch->floor;
        if (record->ids != (section->size ? ids : 0)) {
            section->size +=
                nrm2_encode_thread(buffer + section->size / 8, batch->floor, record->ids);
            section->hooks++;
        }
        ids = record->ids;
        uint64_t *hook = memcpy(buffer + section->size / 8, &record->word, length);
        hook[1] = batch->floor;
        section->size += length;
        section->hooks++;
        batch->listed += nrm2_word_major(record->word) != NRM2_MAJOR_BOOK;
    }
    return section->size ? flush(batch) : 0;
}

static struct batch batch_for(struct sink *sink, uint32_t type)
{
    return (struct batch){.sink = sink, .section.type = type, .floor = sink->progress->mte_floor};
}

static int write_records(struct sink *sink, const struct records *records, uint32_t type)
{
    struct batch batch = batch_for(sink, type);
    int status = add_records(&batch, records);
    /* A continuous file may go on after its final sections have been cut off again. */
    if (type == NRM2_SECTION_MTE)
        sink->progress->mte_floor = batch.floor;
    return status;
}

int sink_records(struct sink *sink, const struct records *records)
{
    return write_records(sink, records, NRM2_SECTION_MTE);
}

static int write_and_free(struct sink *sink, struct records *records, uint32_t type)
{
    int status = records->dropped ? loader_fail(ENOMEM, "%m") : write_records(sink, records, type);
    records_free(records);
    return status;
}

int sink_opening(struct sink *sink)
{
    if (sink->progress->writer.sections)
        return 0;
    names_begin(sink);
    const struct state *state = sink->facility->state;
    const struct facility_settings *settings = &state->settings;
    const struct profiler *profiler = &settings->profiler;
    struct utsname host;
    struct tm local = {0};
    time_t seconds = (time_t)(state->created_unix / NS_PER_SECOND);
    uname(&host);
    localtime_r(&seconds, &local);

    uint64_t origin[2 + FACILITY_MORE_PIDS] = {settings->mode,
                                               settings->whole_machine ? 0 : settings->pid};
    uint32_t more_pids = settings->whole_machine ? 0 : settings->more_pid_count;
    for (uint32_t i = 0; i < more_pids; i++)
        origin[2 + i] = settings->more_pids[i];

    const uint32_t fact = NRM2_MAJOR_FACT;
    const uint64_t time = state->created, cycles = state->cycles_per_second;
    const struct nrm2_new_hook facts[] = {
        {fact, NRM2_FACT_CLOCK, time,
         NRM2_VALUES((cycles + 500000) / 1000000, local.tm_gmtoff / 60, local.tm_isdst > 0,
                     seconds)},
        {fact, NRM2_FACT_TIME_BASE, time, NRM2_VALUES(NS_PER_SECOND)},
        {fact, NRM2_FACT_OS, time, NRM2_VALUES(NRM2_OS_LINUX)},
        {fact, NRM2_FACT_TPROF, time,
         NRM2_VALUES(profiler->counter != 0, profiler_period(profiler), 0)},
        {fact, NRM2_FACT_INTERVAL, time, NRM2_VALUES(state->interval_id)},
        {fact, NRM2_FACT_CYCLES, time, NRM2_VALUES(cycles, state->created_unix)},
        {fact, NRM2_FACT_ORIGIN, time, .values = origin, .value_count = 2 + more_pids,
         NRM2_BUFFERS(TEXT(host.nodename), TEXT(host.release), TEXT(host.machine),
                      TEXT(settings->command))},
    };
    struct records records = {0};
    FOR_EACH_RECORD (own, &sink->facility->own_facts)
        records_copy(&records, 0, &own->word, time);
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        records_add(&records, 0, &facts[i]);
    settings_fact_add(&records, time, settings);
    records_add(&records, 0, &(struct nrm2_new_hook){fact, NRM2_FACT_OPENED, time, NRM2_VALUES(0)});
    sink->progress->totals.start_time = state->first_start_time;
    return write_and_free(sink, &records, NRM2_SECTION_MTE);
}

int sink_new_mte(struct sink *sink, uint64_t most)
{
    struct records records;
    int64_t size = mte_read_some(sink->facility, sink->progress->mte_saved, most, &records);
    undo_begin(sink->facility->state, NULL);
    int status = size < 0 ? (int)size : write_and_free(sink, &records, NRM2_SECTION_MTE);
    if (!status)
        sink->progress->mte_saved = size;
    return undo_end(sink->facility->state, status);
}

/* Leaves out whole modules until the names fit, and returns what they will take. */
static uint64_t fit_names(struct sink *sink, struct records *names)
{
    while (limits_of(sink)->size) {
        struct batch batch = batch_for(sink, NRM2_SECTION_FINAL_MTE);
        batch.measuring = true;
        add_records(&batch, names);
        if (batch.stored <= limits_room_for_names(sink))
            return batch.stored;
        limits_drop_module(names);
        sink->progress->totals.limit_unnamed++;
        sink->progress->totals.full = true;
    }
    return 0;
}

static int write_totals(struct sink *sink, uint64_t now)
{
    const struct facility *facility = sink->facility;
    const struct state *state = facility->state;
    struct facility_file *totals = &sink->progress->totals;
    totals->skipped_ticks = READ_ONCE(facility->gate->skipped_ticks);
    totals->unseen_dispatches = READ_ONCE(facility->gate->unseen_dispatches);
    totals->ids_collide = facility->shared && READ_ONCE(facility->shared->ids_collide);
    const uint64_t missed = programs_missed(facility) - state->missed_base;
    struct records records = {0};
#define TOTAL(minor, ...) \
    records_add(&records, 0, &(struct nrm2_new_hook){NRM2_MAJOR_BOOK, minor, now, __VA_ARGS__})
    for (int why = 0; why < NRM2_REFUSALS; why++) {
        if (facility->gate->refused[why])
            TOTAL(NRM2_BOOK_REFUSED, NRM2_VALUES(why, facility->gate->refused[why],
                                                 facility->gate->refused_major[why]));
    }
    if (totals->whole_from)
        TOTAL(NRM2_BOOK_WRAPPED, NRM2_VALUES(totals->whole_from));
    /* Few enough to fit the smallest section. */
    for (uint32_t i = 0; i < state->late_count && i < FACILITY_LATE_MAX / 2 &&
                         records.size + AFTER_LATE < limits_room_for_totals(sink);
         i++)
        TOTAL(NRM2_BOOK_LATE, NRM2_VALUES(state->late[i].pid),
              NRM2_BUFFERS(TEXT(state->late[i].path)));
    if (missed && missed < INT64_MAX)
        TOTAL(NRM2_BOOK_MISSED, NRM2_VALUES(missed));
    if (totals->spoiled)
        TOTAL(NRM2_BOOK_SPOILED, NRM2_VALUES(totals->spoiled));
    if (totals->skipped_ticks || totals->unseen_dispatches)
        TOTAL(NRM2_BOOK_SKIPPED, NRM2_VALUES(totals->skipped_ticks, totals->unseen_dispatches));
    if (totals->ids_collide)
        TOTAL(NRM2_BOOK_IDS_COLLIDE, .value_count = 0);
    if (totals->full)
        TOTAL(NRM2_BOOK_LIMIT,
              NRM2_VALUES(totals->limit_lost, totals->limit_mte_lost, totals->limit_unnamed));
    TOTAL(NRM2_BOOK_END, .value_count = 0);
#undef TOTAL
    return write_and_free(sink, &records, NRM2_SECTION_FINAL_MTE);
}

int sink_end(struct sink *sink)
{
    uint64_t now = clock_now();
    struct records names = names_resolve(sink, now);
    /* An empty section brings the count of MTE hooks that are missing up to date. */
    struct batch count = batch_for(sink, NRM2_SECTION_MTE);
    int status = sink->progress->totals.limit_mte_lost ? flush(&count) : 0;
    uint64_t for_names = fit_names(sink, &names);
    if (!status && !(status = trim_buffer_write(sink, limits_room_before_totals(sink) - for_names)))
        status = write_records(sink, &names, NRM2_SECTION_FINAL_MTE);
    records_free(&names);
    trim_buffer_free(sink);
    return status ? status : write_totals(sink, now);
}
