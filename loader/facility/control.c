/* The controls of a facility. Each takes the lock, changes the state and makes the rest follow. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/attach/markers.h"
#include "loader/attach/programs.h"
#include "loader/attach/sources.h"
#include "loader/common/clock.h"
#include "loader/drain/drain.h"
#include "loader/drain/ring.h"
#include "loader/metadata/facts.h"
#include "loader/metadata/mte.h"
#include "loader/metadata/names.h"
#include "loader/output/output_file.h"
#include "loader/rootless/shared.h"

int lock_as_owner(struct facility *facility)
{
    if (facility->state->settings.private && !facility->creator)
        return loader_fail(EBUSY,
                           "facility %s belongs to 'swtrace record'; only get, suspend, resume and "
                           "free apply to it",
                           facility->name);
    return facility_lock(facility);
}

static void add_fact(struct facility *facility, uint32_t minor, uint64_t time, uint64_t value)
{
    mte_add_fact(facility,
                 &(struct nrm2_new_hook){NRM2_MAJOR_FACT, minor, time, NRM2_VALUES(value)});
}

/* The fact is on the outside of the change, so that every hook falls within a time of being on. */
static void change_state(struct facility *facility, enum nrm2_state tracing)
{
    struct state *state = facility->state;
    uint64_t before = clock_now();
    state->tracing = tracing;
    sources_gate(facility);
    add_fact(facility, NRM2_FACT_STATE, tracing == NRM2_STATE_ON ? before : clock_now(), tracing);
}

static int turn_on(struct facility *facility)
{
    struct state *state = facility->state;
    if (state->tracing == NRM2_STATE_SUSPENDED)
        change_state(facility, NRM2_STATE_ON);
    if (state->tracing == NRM2_STATE_ON)
        return 0;

    int status = sources_attach(facility, true);
    if (!status && !state->settings.triggered &&
        (state->settings.private || state->settings.mode == NRM2_MODE_CONT))
        status = output_file_start(facility);
    if (status) {
        sources_detach(facility);
        return status;
    }
    state->tracing = NRM2_STATE_ON;
    state->start_time = clock_now();
    if (!state->recorded)
        state->first_start_time = state->start_time;
    state->recorded = true;
    state->interval_id++;
    sources_gate(facility);
    add_fact(facility, NRM2_FACT_STATE, state->start_time, NRM2_STATE_ON);
    facts_add_names(facility, state->start_time);
    if (state->interval_id > 1)
        add_fact(facility, NRM2_FACT_INTERVAL, state->start_time, state->interval_id);
    return 0;
}

int facility_on(struct facility *facility)
{
    drain_catch_up(facility);
    int status = lock_as_owner(facility);
    if (!status)
        status = facility_unlock(facility, turn_on(facility));
    /* It may be in a long sleep, and in cont mode must now look more often. */
    drain_catch_up(facility);
    return status;
}

static int turn_off(struct facility *facility)
{
    struct state *state = facility->state;
    const struct facility_settings *settings = &state->settings;
    if (state->tracing == NRM2_STATE_OFF)
        return 0;
    change_state(facility, NRM2_STATE_OFF);
    if (settings->triggered) {
        sources_detach(facility);
        return 0;
    }
    int status = 0;
    if (settings->private || settings->mode == NRM2_MODE_CONT) {
        if (!(status = output_file_start(facility)) && !(status = output_file_complete(facility)))
            status = outfile_publish(&state->output_file.output, facility->output_fd);
    } else if (settings->mode == NRM2_MODE_WRAP) {
        status = output_file_snapshot(facility, state->output_path, &settings->invoker);
    }
    sources_detach(facility);
    return status;
}

/* Until this handle and the drain have let go of a continuous file, it counts as being written. */
static void release_file(struct facility *facility)
{
    const struct facility_settings *settings = &facility->state->settings;
    if (settings->mode == NRM2_MODE_CONT && !settings->private) {
        output_file_let_go(facility);
        drain_catch_up(facility);
    }
}

int facility_off(struct facility *facility)
{
    drain_catch_up(facility);
    int status = lock_as_owner(facility);
    if (!status)
        status = facility_unlock(facility, turn_off(facility));
    release_file(facility);
    return status;
}

static int pause_or_go_on(struct facility *facility, enum nrm2_state wanted)
{
    int status = facility_lock(facility);
    if (status)
        return status;
    if (facility->state->tracing == NRM2_STATE_OFF)
        status = loader_fail(ENOTCONN, "tracing is off in facility %s; 'swtrace on' starts it",
                             facility->name);
    else if (facility->state->tracing != wanted)
        change_state(facility, wanted);
    return facility_unlock(facility, status);
}

int facility_suspend(struct facility *facility)
{
    return pause_or_go_on(facility, NRM2_STATE_SUSPENDED);
}

int facility_resume(struct facility *facility)
{
    return pause_or_go_on(facility, NRM2_STATE_ON);
}

/* Starts the counts of the next trace, and lets go of the names that only earlier hooks need. */
static void start_afresh(struct facility *facility, uint64_t horizon)
{
    struct state *state = facility->state;
    for (int why = 0; why < NRM2_REFUSALS; why++)
        WRITE_ONCE(facility->gate->refused[why], 0);
    WRITE_ONCE(facility->gate->skipped_ticks, 0);
    WRITE_ONCE(facility->gate->unseen_dispatches, 0);
    for (size_t i = 0; i < stream_index(state, LANE_MTE, 0); i++)
        state->streams[i].lost_base = state->streams[i].lost_noted;
    state->late_count = 0;
    state->missed_base = programs_missed(facility);
    state->recorded = state->tracing != NRM2_STATE_OFF;
    state->first_start_time = state->start_time;
    mte_collect_all(facility);
    mte_forget(facility, horizon);
}

/* Who chose a path that this process gives: its own invoker, or else the facility's. */
static const struct invoker *path_chooser(const struct facility *facility)
{
    const struct invoker *own = invoker_of_process();
    return own->user ? own : &facility->state->settings.invoker;
}

int facility_set_output(struct facility *facility, const char *path)
{
    struct state *state = facility->state;
    int status = lock_as_owner(facility);
    if (status)
        return status;
    if (state->output_file.open && !state->output_file.complete)
        status = loader_fail(EBUSY, "%s is being written; turn tracing off first",
                             state->output_file.output.writing);
    else
        status = outfile_absolute(path, state->output_path);
    if (!status) {
        snprintf(state->settings.output, sizeof state->settings.output, "%s", path);
        state->settings.invoker = *path_chooser(facility);
    }
    if (!status && state->output_file.open && !outfile_is(&state->output_file.output, path)) {
        output_file_close(facility);
        start_afresh(facility, clock_now());
    }
    return facility_unlock(facility, status);
}

int facility_discard(struct facility *facility)
{
    struct state *state = facility->state;
    drain_catch_up(facility);
    int status = lock_as_owner(facility);
    if (status)
        return status;
    uint64_t time = clock_now();
    rings_discard(facility, false);
    /* What the drain happened to have moved goes too, unless it is a file that has been completed.
     */
    if (state->output_file.open && !state->output_file.complete)
        outfile_remove(&state->output_file.output);
    output_file_close(facility);
    start_afresh(facility, time);
    return facility_unlock(facility, 0);
}

static int deliver(struct facility *facility, const char *path)
{
    struct state *state = facility->state;
    struct output_file *output_file = &state->output_file;
    if (!state->recorded && state->interval_id > state->settings.interval_id)
        return loader_fail(ENODATA, "facility %s has recorded nothing since its last file",
                           facility->name);
    uint64_t time = clock_now();
    int status;
    if ((status = output_file_start(facility)) || (status = output_file_complete(facility))) {
        if (!outfile_is(&output_file->output, path) &&
            !output_file_snapshot(facility, path, path_chooser(facility)))
            loader_fail(-status, "%s; the rest is in %s", loader_error(),
                        outfile_is_elsewhere(&facility->saved_file) ? facility->saved_file.path
                                                                    : path);
        return status;
    }
    /* Under its own name the file stays and grows, or its next part would replace it. */
    bool stays = outfile_is(&output_file->output, path);
    status = stays ? outfile_publish(&output_file->output, facility->output_fd)
                   : outfile_move(&output_file->output, facility->output_fd, path,
                                  path_chooser(facility), &facility->saved_file);
    if (status)
        return status;
    if (stays)
        facility->saved_file = output_file->output;
    facility->saved = output_file->progress.totals;
    if (!stays) {
        output_file_close(facility);
        start_afresh(facility, time);
    }
    return 0;
}

int facility_save(struct facility *facility, const char *path)
{
    const struct state *state = facility->state;
    bool continuous = state->settings.mode == NRM2_MODE_CONT && !state->settings.private;
    drain_catch_up(facility);
    struct records names = continuous ? names_prepare(facility) : (struct records){0};
    if (names.size)
        drain_catch_up(facility);
    bool orphaned = state->settings.private && !drain_is_running(facility);
    int status = facility_lock(facility);
    if (!status) {
        /* The trap and the kernel's probes were the recorder's descriptors. */
        if (orphaned && state->tracing != NRM2_STATE_OFF)
            markers_flag_missing(facility->state, "the time since the recorder died");
        facility->prepared_names = names;
        status = continuous ? deliver(facility, path)
                            : output_file_snapshot(facility, path, path_chooser(facility));
        facility->prepared_names = (struct records){0};
        facility_unlock(facility, 0);
    }
    records_free(&names);
    release_file(facility);
    return status;
}

const struct outfile *facility_saved_file(const struct facility *facility)
{
    return *facility->saved_file.path ? &facility->saved_file
                                      : &facility->state->output_file.output;
}

const char *facility_output_name(const struct facility *facility)
{
    return facility->state->settings.output;
}

void facility_export(const struct facility *facility)
{
    char path[PATH_MAX];
    if (facility->shared)
        shared_export(facility);
    /* They may change their folder before a marker library reads this. */
    if (*facility_home() != '/' && realpath(facility_home(), path))
        setenv("SWTRACE_DIR", path, 1);
}

void facility_adopted(struct facility *facility, pid_t pid)
{
    WRITE_ONCE(facility->gate->adopter, 0);
    facility->state->settings.pid = pid;
}

void facility_abandon_output(struct facility *facility)
{
    if (facility->state->output_file.open)
        outfile_remove(&facility->state->output_file.output);
}

int facility_status(struct facility *facility, struct facility_status *status)
{
    const struct state *state = facility->state;
    bool draining = drain_is_running(facility);
    int code = facility_lock(facility);
    if (code)
        return code;
    uint64_t missed = programs_missed(facility);
    *status = (struct facility_status){
        .settings = state->settings,
        .state = state->tracing,
        .cpus = state->geometry.cpus,
        .interval_id = state->interval_id,
        .cycles_per_second = state->cycles_per_second,
        .draining = draining,
        .creator = state->creator,
        .power = state->power,
        .buffered = rings_buffered(facility),
        .lost = rings_lost(facility, LANE_KERNEL) + rings_lost(facility, LANE_DIRECT) +
                rings_lost(facility, LANE_STACKS) + rings_lost(facility, LANE_POSTED),
        .mte_lost = mte_lost(facility),
        .missed = missed > state->missed_base ? missed - state->missed_base : 0,
        .late_count = state->late_count,
        .file = facility->saved.bytes ? facility->saved : state->output_file.progress.totals,
    };
    sources_lacking(facility, status->lacking, sizeof status->lacking);
    memcpy(status->left_out, state->left_out, sizeof status->left_out);
    memcpy(status->refused, facility->gate->refused, sizeof status->refused);
    memcpy(status->refused_major, facility->gate->refused_major, sizeof status->refused_major);
    memcpy(status->late, state->late, sizeof status->late);
    return facility_unlock(facility, 0);
}
