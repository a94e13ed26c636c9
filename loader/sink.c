#include "loader/sink.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "loader/clock.h"
#include "loader/mte.h"
#include "loader/names.h"
#include "loader/programs.h"
#include "loader/settings_fact.h"
#include "loader/undo.h"

#define TEXT(string)           \
    {                          \
        string, strlen(string) \
    }

int sink_section(struct sink *sink, const struct nrm2_section *section)
{
    const struct state *state = sink->facility->state;
    struct progress *progress = sink->progress;
    progress->writer.cpus = state->geometry.cpus;
    progress->writer.interval_id = state->interval_id;
    progress->writer.counters = state->settings.metrics.count;
    /* Readers count from the first section's, and a file may span several intervals. */
    progress->writer.start_time =
        progress->writer.sections ? state->start_time : state->first_start_time;
    int status = nrm2_write_section(&progress->writer, sink->fd, section);
    progress->totals.bytes = progress->writer.bytes;
    if (!status)
        return 0;
    outfile_rewind(sink->output, sink->fd, (off_t)progress->writer.bytes);
    return loader_fail(
        -status, "cannot write %s: %m; the %" PRIu64 " hooks written so far are readable",
        strcmp(sink->output->writing, "-") ? sink->output->writing : "standard output",
        progress->totals.hooks);
}

/* `listed` is how many of the section's hooks are not bookkeeping. */
static int flush(struct sink *sink, struct nrm2_section *section, uint32_t *listed)
{
    section->lost = mte_lost(sink->facility);
    int status = section->size ? sink_section(sink, section) : 0;
    if (!status)
        sink->progress->totals.hooks += *listed;
    section->size = section->hooks = *listed = 0;
    return status;
}

static int write_records(struct sink *sink, const struct records *records, uint32_t type)
{
    uint64_t *buffer = sink->facility->buffer, ids = 0, *floor = &sink->progress->mte_floor;
    struct nrm2_section section = {.type = type, .data = buffer};
    uint32_t listed = 0;
    FOR_EACH_RECORD (record, records) {
        size_t length = nrm2_word_length(record->word);
        if (section.size + NRM2_THREAD_HOOK + length >
            sink->facility->state->geometry.section_size) {
            int status = flush(sink, &section, &listed);
            if (status)
                return status;
        }
        *floor = section.newest_time = record->time > *floor ? record->time : *floor;
        if (record->ids != (section.size ? ids : 0)) {
            section.size += nrm2_encode_thread(buffer + section.size / 8, *floor, record->ids);
            section.hooks++;
        }
        ids = record->ids;
        uint64_t *hook = memcpy(buffer + section.size / 8, &record->word, length);
        hook[1] = *floor;
        section.size += length;
        section.hooks++;
        listed += nrm2_word_major(record->word) != NRM2_MAJOR_BOOK;
    }
    return flush(sink, &section, &listed);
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
        {fact, NRM2_FACT_ORIGIN, time,
         NRM2_VALUES(settings->mode, settings->whole_machine ? 0 : settings->pid),
         NRM2_BUFFERS(TEXT(host.nodename), TEXT(host.release), TEXT(host.machine),
                      TEXT(settings->command))},
    };
    struct records records = {0};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        records_add(&records, 0, &facts[i]);
    settings_fact_add(&records, time, settings);
    records_add(&records, 0, &(struct nrm2_new_hook){fact, NRM2_FACT_OPENED, time, NRM2_VALUES(0)});
    sink->progress->totals.start_time = state->first_start_time;
    return write_and_free(sink, &records, NRM2_SECTION_MTE);
}

int sink_new_mte(struct sink *sink)
{
    struct records records;
    int64_t size = mte_read(sink->facility, sink->progress->mte_saved, &records);
    undo_begin(sink->facility->state, NULL);
    int status = size < 0 ? (int)size : write_and_free(sink, &records, NRM2_SECTION_MTE);
    if (!status)
        sink->progress->mte_saved = size;
    return undo_end(sink->facility->state, status);
}

int sink_end(struct sink *sink)
{
    const struct facility *facility = sink->facility;
    const struct state *state = facility->state;
    const struct facility_file *totals = &sink->progress->totals;
    const uint64_t now = clock_now(), missed = programs_missed(facility) - state->missed_base;
    struct records records = names_resolve(sink, now);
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
    for (uint32_t i = 0; i < state->late_count && i < FACILITY_LATE_MAX / 2; i++)
        TOTAL(NRM2_BOOK_LATE, NRM2_VALUES(state->late[i].pid),
              NRM2_BUFFERS(TEXT(state->late[i].path)));
    if (missed && missed < INT64_MAX)
        TOTAL(NRM2_BOOK_MISSED, NRM2_VALUES(missed));
    if (totals->spoiled)
        TOTAL(NRM2_BOOK_SPOILED, NRM2_VALUES(totals->spoiled));
    TOTAL(NRM2_BOOK_END, .value_count = 0);
#undef TOTAL

    /* A continuous file may go on after this section has been cut off again. */
    uint64_t floor = sink->progress->mte_floor;
    int status = write_and_free(sink, &records, NRM2_SECTION_FINAL_MTE);
    sink->progress->mte_floor = floor;
    return status;
}
