#include "loader/facility/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "loader/facility/home.h"
#include "loader/facility/undo.h"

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
    close_if_open(fd);
    return at;
}

void *facility_map_anonymous(struct facility *facility, size_t size, const char *what)
{
    return keep_mapping(facility,
                        mmap(NULL, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                        size, what);
}

int handle_new(const char *name, struct facility **result)
{
    struct facility *facility = *result = calloc(1, sizeof *facility);
    if (!facility)
        return loader_fail(ENOMEM, "%m");
    facility->mte_fd = facility->facts_fd = facility->claim_fd = -1;
    snprintf(facility->name, sizeof facility->name, "%s", name);
    return home_folder(name, facility->folder);
}

int handle_open_file(const struct facility *facility, const char *name, int flags)
{
    return open(PATH_OF("%s/%s", facility->folder, name), O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags,
                0600);
}

void handle_remove_file(const struct facility *facility, const char *name)
{
    unlink(PATH_OF("%s/%s", facility->folder, name));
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
    if (state->freed && !(facility->creator && state->traits.has_recorder))
        return facility_unlock(facility,
                               loader_fail(ENOENT, "facility %s has been freed", facility->name));
    return 0;
}

int lock_as_owner(struct facility *facility)
{
    if (!facility_may_attach(facility))
        return loader_fail(EBUSY,
                           "facility %s belongs to 'swtrace record'; only get, suspend, resume and "
                           "free apply to it",
                           facility->name);
    return facility_lock(facility);
}

void facility_unlock_briefly(struct facility *facility)
{
    if (!facility->keeps_lanes)
        __atomic_add_fetch(&facility->state->lane_keepers, 1, __ATOMIC_SEQ_CST);
    facility->keeps_lanes = true;
    facility_unlock(facility, 0);
}

void facility_relock(struct facility *facility)
{
    robust_lock(&facility->state->lock, true);
    undo_unfinished(facility->state);
}

int facility_unlock(struct facility *facility, int status)
{
    pthread_mutex_unlock(&facility->state->lock);
    return status;
}
