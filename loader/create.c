/* Making and freeing a facility. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/clock.h"
#include "loader/drain.h"
#include "loader/handle.h"
#include "loader/held.h"
#include "loader/home.h"
#include "loader/links.h"
#include "loader/machine.h"
#include "loader/names.h"
#include "loader/programs.h"
#include "loader/ring.h"
#include "loader/scope.h"
#include "loader/sources.h"
#include "loader/spool.h"

#define PAGE 4096
#define ROUND_UP(size, unit) (((size) + (unit)-1) / (unit) * (unit))
#define MIN_SECTION ROUND_UP(NRM2_MAX_HOOK + NRM2_THREAD_HOOK, PAGE)
/* The file's section may have a loss hook in front of the lane's. */
#define MAX_SECTION (NRM2_MAX_SECTION / 2)

#define PRIVATE_MTE_LANE (1 << 20)
/* At least. Copies of stacks are large, and the drain may be held up for a moment. */
#define RAW_LANE (2 << 20)

void facility_defaults(struct facility_settings *settings)
{
    *settings = (struct facility_settings){
        .mode = NRM2_MODE_NORM,
        .lane_size = 3 << 20,
        .mte_size = 5 << 20,
        .section_size = 64 << 10,
        .whole_machine = true,
        .anonymous = true,
        .direct = true,
        .owner = -1,
        .owner_group = -1,
        .group = -1,
        .profiler = {.rate = 100, .cpu = -1, .stacks = true},
        .output = "swtrace.nrm2",
    };
}

static uint32_t sections_in(uint64_t size, uint32_t section_size)
{
    /* A ring needs one section to fill while another is read or overwritten. */
    return size / section_size < 2 ? 2 : size / section_size;
}

int facility_check_sizes(const struct facility_settings *settings)
{
    if (settings->lane_size > FACILITY_MAX_LANE || settings->mte_size > FACILITY_MAX_LANE)
        return loader_fail(
            EINVAL,
            "a buffer can take at most %llu MB of memory for each CPU; choose a smaller one",
            FACILITY_MAX_LANE >> 20);
    if (settings->section_size > MAX_SECTION)
        return loader_fail(EINVAL, "a section can have at most %d MB", MAX_SECTION >> 20);
    return 0;
}

/* Rounds the sizes to what a lane can be. */
static int plan(struct facility_settings *settings, struct geometry *geometry)
{
    if (facility_check_sizes(settings))
        return -EINVAL;
    uint64_t size = settings->section_size;
    if (size > settings->lane_size / 2)
        size = settings->lane_size / 2;
    size = size < MIN_SECTION ? MIN_SECTION : ROUND_UP(size, 64);

    uint32_t sections = sections_in(settings->lane_size, size);
    *geometry = (struct geometry){machine_cpus(), size, {0}};
    geometry->sections[LANE_KERNEL] = sections;
    geometry->sections[LANE_DIRECT] = settings->direct ? sections : 0;
    /* A recorder is always there to empty this one; the size then bounds only the log. */
    geometry->sections[LANE_MTE] =
        sections_in(settings->private ? PRIVATE_MTE_LANE : settings->mte_size, size);
    if (!settings->private || sources_want_stacks(settings)) {
        geometry->sections[LANE_RAW] = sections_in(
            settings->lane_size > RAW_LANE ? settings->lane_size / 2 + RAW_LANE / 2 : RAW_LANE,
            size);
        geometry->sections[LANE_STACKS] =
            settings->mode == NRM2_MODE_CONT ? geometry->sections[LANE_RAW] / 2 + 1 : sections;
    }
    settings->section_size = size;
    settings->lane_size = size * sections;

    uint64_t per_cpu = 0;
    for (int kind = 0; kind < LANE_KINDS; kind++)
        per_cpu += geometry->sections[kind];
    return machine_check_memory(per_cpu * geometry->cpus * lane_stride(size));
}

static int make_folder(struct facility *facility)
{
    char pins[PATH_MAX];
    if (mkdir(facility->folder, 0755) || chmod(facility->folder, 0755) ||
        mkdir(pin_path(facility, "", pins), 0755))
        return loader_fail(errno, "cannot make %s: %m", facility->folder);
    if (mount("bpf", pins, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0755"))
        return loader_fail(errno, "cannot mount a bpffs on %s: %m; in a container, allow mounts",
                           pins);
    return 0;
}

static int make_state(struct facility *facility, const struct facility_settings *settings,
                      const struct geometry *geometry)
{
    size_t size = sizeof(struct state) + sizeof(struct stream) * LANE_KINDS * geometry->cpus;
    int fd = handle_open_file(facility, "state", O_CREAT | O_EXCL);
    int code = fd < 0 ? errno : posix_fallocate(fd, 0, (off_t)size);
    if (code) {
        close(fd);
        return loader_fail(code, "cannot write in %s: %m", facility->folder);
    }
    struct state *state = facility->state = facility_map(facility, fd, size, "state");
    if (!state)
        return -EIO;

    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&state->lock, &shared);
    pthread_mutex_init(&state->drain_lock, &shared);
    pthread_mutexattr_destroy(&shared);
    state->size = sizeof *state;
    state->settings = *settings;
    state->geometry = *geometry;
    state->creator = getpid();
    state->interval_id = settings->interval_id;
    state->created = clock_now();
    state->id = state->created_unix = clock_unix();
    return outfile_absolute(settings->output, state->output_path);
}

static int share_direct_lanes(struct facility *facility)
{
    const struct state *state = facility->state;
    struct direct *direct = facility->direct;
    direct->version = DIRECT_VERSION;
    direct->facility_id = state->id;
    direct->cpus = state->geometry.cpus;
    direct->section_size = state->geometry.section_size;
    direct->sections = state->geometry.sections[LANE_DIRECT];
    if (clock_runs_on_cycles() && state->cycles_per_second > NS_PER_SECOND)
        direct->cycle_scale = ((unsigned __int128)NS_PER_SECOND << 64) / state->cycles_per_second;

    char path[PATH_MAX];
    gid_t group = state->settings.group;
    if (chmod(pin_path(facility, VERDICTS_PIN, path), 0644) ||
        chown(pin_path(facility, DIRECT_PIN, path), state->settings.owner, group) ||
        chmod(path, group == (gid_t)-1 ? 0600 : 0660))
        return loader_fail(errno, "cannot set the permissions of %s: %m", path);
    return 0;
}

static int build(struct facility *facility, const struct facility_settings *settings,
                 const struct geometry *geometry)
{
    struct clock_pair start = clock_pair();
    int status;
    if ((status = make_folder(facility)) || (status = make_state(facility, settings, geometry)) ||
        (status = programs_load(facility)) || (status = handle_map_buffers(facility)))
        return status;

    struct state *state = facility->state;
    state->cycles_per_second = clock_cycles_per_second(start);
    facility->gate->registry_id = facility->registry->id;
    rings_discard(facility, true);
    /* Forks are followed before the tree is read, so that no child falls between the two. */
    if ((status = share_direct_lanes(facility)) || (status = sources_attach(facility, false)) ||
        (status = scope_seed(facility)) ||
        (status = registry_add(facility->registry, facility->name, state->id)) < 0)
        return status;
    state->entry = status;
    __atomic_store_n(&state->version, STATE_VERSION, __ATOMIC_RELEASE);
    return 0;
}

/* Needs the home's lock and no more of the handle than its folder. */
static int demolish(struct facility *facility)
{
    char path[PATH_MAX];
    if (facility->registry || !facility->creator)
        registry_remove(facility->name);
    links_unpin(facility, "");
    holdings_unpublish(facility->folder);
    umount2(pin_path(facility, "", path), MNT_DETACH | UMOUNT_NOFOLLOW);
    rmdir(path);
    for (const char *const *file = (const char *const[]){"state", "mte", NULL}; *file; file++) {
        snprintf(path, sizeof path, "%s/%s", facility->folder, *file);
        unlink(path);
    }
    names_remove(facility);
    return rmdir(facility->folder) ? errno : 0;
}

static int check(struct facility_settings *settings, struct geometry *geometry)
{
    int status;
    if ((status = machine_check_privileges()) || (status = machine_check_btf()) ||
        (status = facility_check_profiler(&settings->profiler)) ||
        (status = facility_check_metrics(&settings->metrics)) ||
        (status = plan(settings, geometry)))
        return status;
    return scope_check(settings);
}

int facility_check(const struct facility_settings *settings)
{
    struct facility_settings copy = *settings;
    return check(&copy, &(struct geometry){0});
}

static int create(struct facility *facility, struct facility_settings settings)
{
    struct geometry geometry = {0};
    int status = check(&settings, &geometry);
    if (status)
        return status;
    int lock = home_lock();
    if (lock < 0)
        return lock;
    facility->creator = true;
    if (!access(facility->folder, F_OK)) {
        status = loader_fail(EEXIST,
                             "facility %s exists already; 'swtrace get' saves its hooks and "
                             "'swtrace free' removes it",
                             facility->name);
    } else if ((status = build(facility, &settings, &geometry))) {
        demolish(facility);
    }
    close(lock);
    return status;
}

int facility_create(const char *name, const struct facility_settings *settings,
                    struct facility **facility)
{
    int status = handle_new(name, facility);
    if (!status)
        status = create(*facility, *settings);
    if (status) {
        facility_close(*facility);
        *facility = NULL;
    }
    return status;
}

/* Stops the writers and the drain. Fails, changing little, if hooks cannot reach their file. */
static int retire(const char *name)
{
    struct facility *facility;
    if (facility_open(name, &facility))
        return 0;
    struct state *state = facility->state;
    int status = 0;
    if (!state->settings.private && state->settings.mode == NRM2_MODE_CONT &&
        state->tracing != NRM2_STATE_OFF)
        status = facility_off(facility);
    if (status) {
        loader_fail(-status,
                    "%s; the facility is kept: save it with 'swtrace get', or free it again",
                    loader_error());
    } else if (!facility_lock(facility)) {
        state->freed = true;
        sources_gate(facility);
        facility_unlock(facility, 0);
        drain_ring(facility);
    }
    facility_close(facility);
    return status;
}

int facility_free(const char *name)
{
    struct facility *facility;
    char pins[PATH_MAX];
    int status = handle_new(name, &facility), lock = -1;
    if (!status && access(pin_path(facility, "", pins), F_OK) && rmdir(facility->folder))
        status = loader_fail(ENOENT, "there is no facility '%s' in %s", name, facility_home());
    if (!status && !(status = machine_check_privileges()) && (lock = home_lock()) < 0)
        status = lock;
    if (!status && !(status = retire(name)) && (status = demolish(facility)))
        status =
            status == ENOENT ? 0 : loader_fail(status, "cannot remove %s: %m", facility->folder);
    if (lock >= 0)
        close(lock);
    facility_close(facility);
    return status;
}

void facility_undo(const char *name)
{
    char cause[LOADER_ERROR_MAX];
    snprintf(cause, sizeof cause, "%s", loader_error());
    facility_free(name);
    loader_fail(EIO, "%s", cause);
}
