/* Handles: opening, locking and closing a facility. */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/attach/pins.h"
#include "loader/facility/handle.h"
#include "loader/facility/home.h"
#include "loader/metadata/names.h"
#include "loader/output/output_file.h"
#include "loader/output/undo.h"
#include "loader/probes/function_filter.h"
#include "loader/processes/binaries.h"
#include "loader/rootless/shared.h"
#include "loader/uprobes/guard.h"

static void *keep_mapping(struct facility *facility, void *at, size_t size, const char *what)
{
    if (at == MAP_FAILED) {
        loader_fail(errno, "cannot open the %s of facility %s: %m", what, facility->name);
        return NULL;
    }
    /* Copying the page tables would slow every fork of a program that uses the control calls. */
    madvise(at, size, MADV_DONTFORK);
    facility->mappings[facility->mapping_count++] = (struct mapping){at, size};
    return at;
}

void *facility_map(struct facility *facility, int fd, size_t size, const char *what)
{
    void *at = keep_mapping(
        facility, fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
        size, what);
    if (fd >= 0)
        close(fd);
    return at;
}

int handle_new(const char *name, struct facility **result)
{
    struct facility *facility = *result = calloc(1, sizeof *facility);
    if (!facility)
        return loader_fail(ENOMEM, "%m");
    facility->mte_fd = facility->claim_fd = facility->output_fd = -1;
    snprintf(facility->name, sizeof facility->name, "%s", name);
    return home_folder(name, facility->folder);
}

int handle_open_file(const struct facility *facility, const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", facility->folder, name);
    return open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
}

void handle_remove_file(const struct facility *facility, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", facility->folder, name);
    unlink(path);
}

/* Without BPF, ordinary memory stands in for the map, and most of it is never touched. */
static void *map_pin(struct facility *facility, const char *name, size_t size)
{
    if (facility->state->power != POWER_NONE)
        return facility_map(facility, pin_open(facility, name), size, name);
    return keep_mapping(facility,
                        mmap(NULL, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                        size, name);
}

static int map_registry(struct facility *facility)
{
    int fd = registry_open(facility->creator);
    if (fd < 0)
        return fd;
    facility->registry = facility_map(facility, fd, sizeof(struct registry), "registry");
    return facility->registry ? 0 : -EIO;
}

int handle_map_buffers(struct facility *facility)
{
    const struct geometry *geometry = &facility->state->geometry;
    size_t slots = kernel_first_slot(geometry, LANE_KINDS, 0);
    size_t direct =
        direct_size(geometry->cpus, geometry->sections[LANE_DIRECT], geometry->section_size);
    if (!(facility->gate = map_pin(facility, "gate", sizeof(struct gate))) ||
        !(facility->lanes =
              map_pin(facility, "lanes", sizeof(struct lane) * LANE_KINDS * geometry->cpus)) ||
        !(facility->slots =
              map_pin(facility, "slots", slots * lane_stride(geometry->section_size))) ||
        (!facility->state->shares && !(facility->direct = map_pin(facility, DIRECT_PIN, direct))))
        return loader_fail(EIO, "%s; 'swtrace free' removes it", loader_error());

    int status = facility->state->shares ? shared_create(facility) : map_registry(facility);
    if (status)
        return status;
    facility->mte_fd = handle_open_file(facility, "mte", O_CREAT);
    facility->buffer = malloc(geometry->section_size + NRM2_THREAD_HOOK);
    if (facility->mte_fd < 0 || !facility->buffer)
        return loader_fail(errno, "cannot open facility %s: %m", facility->name);
    return 0;
}

static int map_state(struct facility *facility)
{
    int fd = handle_open_file(facility, "state", 0);
    if (fd < 0 && errno == ENOENT)
        return loader_fail(
            ENOENT, "there is no facility '%s' in %s; %s", facility->name, facility_home(),
            home_is_own() ? "those of 'swtrace init' need sudo" : "'swtrace init' makes one");
    if (fd >= 0 && is_unpinned(facility)) {
        close(fd);
        return loader_fail(EPERM,
                           "facility %s was made without root, and only its recorder can use it",
                           facility->name);
    }
    if (fd < 0)
        return loader_fail(errno,
                           "cannot open facility %s: %m; only its owner controls it, so try sudo",
                           facility->name);
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < (off_t)sizeof(struct state))
        close(fd);
    else if (!(facility->state = facility_map(facility, fd, size, "state")))
        return -EIO;
    if (!facility->state || facility->state->size != sizeof(struct state) ||
        __atomic_load_n(&facility->state->version, __ATOMIC_ACQUIRE) != STATE_VERSION)
        return loader_fail(EPROTO,
                           "facility %s is unfinished or from another version of swtrace; "
                           "'swtrace free' removes it",
                           facility->name);
    return 0;
}

int facility_open(const char *name, struct facility **facility)
{
    int status = handle_new(name, facility);
    if (!status)
        status = map_state(*facility);
    if (!status)
        status = handle_map_buffers(*facility);
    if (status) {
        facility_close(*facility);
        *facility = NULL;
    }
    return status;
}

void facility_close(struct facility *facility)
{
    if (!facility)
        return;
    for (size_t i = 0; i < facility->link_count; i++)
        close(facility->links[i].fd);
    for (int i = 0; i < facility->mapping_count; i++)
        munmap(facility->mappings[i].at, facility->mappings[i].size);
    pins_close(facility);
    if (facility->claim_fd >= 0)
        close(facility->claim_fd);
    if (facility->mte_fd >= 0)
        close(facility->mte_fd);
    output_file_let_go(facility);
    nrm2_codec_free(&facility->codec);
    binaries_free(facility->binaries);
    guard_close(facility);
    names_close(facility);
    function_filter_free(facility->function_filter);
    free(facility->links);
    free(facility->buffer);
    free(facility);
}

int robust_lock(pthread_mutex_t *mutex, bool wait)
{
    int code = wait ? pthread_mutex_lock(mutex) : pthread_mutex_trylock(mutex);
    return code == EOWNERDEAD ? pthread_mutex_consistent(mutex) : code;
}

int facility_lock(struct facility *facility)
{
    struct state *state = facility->state;
    int code = robust_lock(&state->lock, true);
    if (code)
        return loader_fail(code, "cannot lock facility %s: %m", facility->name);
    undo_unfinished(state);
    /* A recorder still has the buffers mapped, and completes its file from them. */
    if (state->freed && !(facility->creator && state->settings.private))
        return facility_unlock(facility,
                               loader_fail(ENOENT, "facility %s has been freed", facility->name));
    return 0;
}

int facility_unlock(struct facility *facility, int status)
{
    pthread_mutex_unlock(&facility->state->lock);
    return status;
}
