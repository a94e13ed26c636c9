#include "loader/drain/drain.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "loader/attach/sources.h"
#include "loader/common/clock.h"
#include "loader/drain/stacks.h"
#include "loader/flight/flight.h"
#include "loader/metadata/mte.h"
#include "loader/output/output_file.h"
#include "loader/processes/mappings.h"
#include "loader/processes/spaces.h"
#include "loader/rootless/mailboxes.h"
#include "loader/rootless/polling.h"
#include "loader/uprobes/reattach.h"

#define IDLE_NS (50 * NS_PER_MS)
#define STACKS_NS (10 * NS_PER_MS)
#define NICENESS (-15)
#define MANY_STACKS 64
#define SHORTEST_NS (NS_PER_MS / 4)
/* How old a hook may get before it is in the file, where it survives the recorder. */
#define FLUSH_NS (200 * NS_PER_MS)
#define CATCH_UP_NS (3 * NS_PER_SECOND)

struct drain {
    struct facility *facility;
    struct mappings *mappings;
    struct records pending;
    struct spaces spaces;
    uint64_t flushed;
    bool busy; /* the last round moved sections, or many stacks or messages */
};

/* True if the time ran out. */
static bool futex_wait(const uint32_t *word, uint32_t value, uint64_t ns)
{
    return syscall(SYS_futex, word, FUTEX_WAIT, value, &(struct timespec){0, (long)ns}, NULL, 0) &&
           errno == ETIMEDOUT;
}

static void futex_wake(const uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static void beat(struct registry_entry *entry)
{
    WRITE_ONCE(entry->heartbeat, (int64_t)clock_unix());
    WRITE_ONCE(entry->steady_heartbeat, (int64_t)clock_now());
}

int drain_open(struct facility *facility, struct drain **result)
{
    /* drain_is_running() holds the lock for an instant too. */
    int code = robust_lock(&facility->state->drain_lock, false);
    for (int try = 0; code == EBUSY && try < 3; try++) {
        usleep(1000);
        code = robust_lock(&facility->state->drain_lock, false);
    }
    if (code)
        return loader_fail(code, "facility %s has a drain already", facility->name);
    struct drain *drain = *result = calloc(1, sizeof *drain);
    if (!drain) {
        pthread_mutex_unlock(&facility->state->drain_lock);
        return loader_fail(ENOMEM, "%m");
    }
    drain->facility = facility;
    facility->drain = drain;
    facility->spaces = &drain->spaces;

    /* The rings are open before the scan, so that no mapping falls between the two. */
    int status;
    if ((status = mappings_open(facility, &drain->mappings)) ||
        (status = facility_lock(facility))) {
        drain_close(drain);
        *result = NULL;
        return status;
    }
    if (facility->state->power == POWER_NONE)
        facility->polling = polling_new(facility, drain->mappings);
    mappings_scan(drain->mappings, &drain->pending);
    mte_collect(facility, &drain->pending, clock_now());
    beat(registry_entry(facility));
    return facility_unlock(facility, 0);
}

void drain_close(struct drain *drain)
{
    if (!drain)
        return;
    spaces_free(&drain->spaces);
    polling_free(drain->facility->polling);
    drain->facility->polling = NULL;
    mappings_close(drain->mappings);
    drain->facility->spaces = NULL;
    records_free(&drain->pending);
    drain->facility->drain = NULL;
    pthread_mutex_unlock(&drain->facility->state->drain_lock);
    free(drain);
}

/* Since Linux 6.12 a short time slice, which anybody may ask for, gets the CPU on waking. */
void drain_hurry(void)
{
    setpriority(PRIO_PROCESS, 0, NICENESS);
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness;
        uint32_t priority;
        uint64_t slice, unused[2];
    } attributes;
    if (!syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) &&
        attributes.policy == SCHED_OTHER) {
        attributes.slice = SHORTEST_NS;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

void drain_collect(struct drain *drain, uint64_t cutoff)
{
    if (drain->facility->polling) {
        mailboxes_collect(drain->facility, &drain->pending);
        polling_round(drain->facility->polling, &drain->pending);
    } else {
        reattach_released(drain->facility, &drain->pending);
        mappings_read(drain->mappings, &drain->pending);
    }
    mte_collect(drain->facility, &drain->pending, cutoff);
}

int drain_round(struct drain *drain)
{
    struct facility *facility = drain->facility;
    struct registry_entry *entry = registry_entry(facility);
    int status = facility_lock(facility);
    if (status)
        return status;
    if (facility->state->freed)
        return facility_unlock(facility,
                               loader_fail(ENOENT, "facility %s has been freed", facility->name));

    uint64_t start = clock_now();
    beat(entry);
    drain_collect(drain, start);
    /* Programs that are starting wait for this, and need not wait for the disk. */
    __atomic_add_fetch(&entry->rounds, 1, __ATOMIC_RELEASE);
    futex_wake(&entry->rounds);

    unsigned stacks = stacks_collect(facility, start) + facility->posted;
    facility->posted = 0;
    spaces_end_round(&drain->spaces);

    bool thorough = start - drain->flushed >= FLUSH_NS;
    int moved = facility->flight ? flight_round(facility->flight, start)
                                 : output_file_advance(facility, thorough);
    drain->busy = (moved > 0 && (!thorough || drain->busy)) || stacks > MANY_STACKS;
    if (thorough) {
        drain->flushed = start;
        mte_trim(facility);
    }
    return facility_unlock(facility, moved < 0 ? moved : 0);
}

void drain_sleep(struct drain *drain)
{
    const struct state *state = drain->facility->state;
    uint64_t ns = IDLE_NS;
    /* The fastest writers store 2 bytes a nanosecond: this is half a lane, or less when they are at
     * it. */
    if (state->settings.mode == NRM2_MODE_CONT && state->tracing != NRM2_STATE_OFF)
        ns = state->settings.lane_size / (drain->busy ? 32 : 4);
    uint64_t for_stacks = drain->busy ? SHORTEST_NS : STACKS_NS;
    if (state->tracing != NRM2_STATE_OFF &&
        (sources_want_stacks(&state->settings) || state->shares) && ns > for_stacks)
        ns = for_stacks;
    ns = ns < SHORTEST_NS ? SHORTEST_NS : ns > IDLE_NS ? IDLE_NS : ns;
    struct registry_entry *entry = registry_entry(drain->facility);
    const struct flight *flight = drain->facility->flight;
    /* Between its rounds a flight recorder only glances at the lanes' heads. */
    for (uint64_t nap; ns; ns -= nap) {
        nap = flight && flight_nap(flight) < ns ? flight_nap(flight) : ns;
        if (!futex_wait(&entry->bell, READ_ONCE(entry->bell), nap) ||
            (flight && flight_is_due(flight)))
            return;
    }
}

void drain_run(struct drain *drain)
{
    while (!READ_ONCE(drain->facility->state->freed)) {
        if (drain_round(drain))
            usleep(IDLE_NS / 1000);
        else
            drain_sleep(drain);
    }
}

bool drain_is_running(struct facility *facility)
{
    if (facility->drain || robust_lock(&facility->state->drain_lock, false))
        return true;
    pthread_mutex_unlock(&facility->state->drain_lock);
    return false;
}

bool drain_is_needed(struct facility *facility)
{
    return !facility->state->settings.private && !drain_is_running(facility);
}

void drain_ring(struct facility *facility)
{
    futex_wake(&registry_entry(facility)->bell);
}

void drain_catch_up(struct facility *facility)
{
    if (facility->drain) {
        if (!facility_lock(facility)) {
            drain_collect(facility->drain, UINT64_MAX);
            facility_unlock(facility, 0);
        }
        return;
    }
    if (!drain_is_running(facility) && !facility_lock(facility)) {
        struct records records = {0};
        reattach_released(facility, &records);
        records_free(&records);
        facility_unlock(facility, 0);
    }
    /* The round that is under way may have looked too early, hence two. */
    const struct registry_entry *entry = registry_entry(facility);
    uint64_t deadline = clock_now() + CATCH_UP_NS;
    uint32_t first = READ_ONCE(entry->rounds), rounds;
    while ((rounds = READ_ONCE(entry->rounds)) - first < 2 && drain_is_running(facility) &&
           clock_now() < deadline) {
        drain_ring(facility);
        futex_wait(&entry->rounds, rounds, SHORTEST_NS);
    }
}
