#include "loader/rootless/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/common/clock.h"
#include "loader/facility/handle.h"
#include "loader/lanes/memory.h"

#define CLAIM_FILE "unpinned"

uint64_t shared_size(const struct geometry *geometry)
{
    return sizeof(struct shared) +
           direct_size(geometry->cpus, geometry->sections[LANE_DIRECT], geometry->section_size);
}

static uint64_t inode_of(const char *path)
{
    struct stat file;
    return stat(path, &file) ? 0 : file.st_ino;
}

int shared_create(struct facility *facility)
{
    const struct state *state = facility->state;
    uint64_t size = shared_size(&state->geometry);
    gid_t group = state->settings.group;
    int fd = handle_open_file(facility, SHARED_FILE, O_CREAT | O_EXCL);
    if (fd < 0 || ftruncate(fd, (off_t)size) || fchown(fd, state->settings.owner, group) ||
        fchmod(fd, group == (gid_t)-1 ? 0600 : 0660)) {
        close_if_open(fd);
        return loader_fail(errno, "cannot make the buffers in %s: %m", facility->folder);
    }
    struct shared *shared = facility->shared = facility_map(facility, fd, size, "shared file");
    if (!shared)
        return -EIO;
    int status = lane_memory_allocate(facility, shared, sizeof *shared);
    if (status)
        return status;
    facility->direct = (struct direct *)(shared + 1);
    facility->registry = &shared->registry;
    shared->version = SHARED_VERSION;
    shared->polls = state->power == POWER_NONE;
    shared->pid_namespace = inode_of("/proc/self/ns/pid");
    shared->time_namespace = inode_of("/proc/self/ns/time");
    shared->clock_offset = clock_namespace_offset();
    return 0;
}

static void raise_flag(int fd, off_t offset)
{
    if (pwrite(fd, &(uint32_t){1}, sizeof(uint32_t), offset) < 0)
        errno = 0;
}

static void displace(const char *path)
{
    SCOPED_FD fd = path ? open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    struct stat file;
    uint32_t version;
    if (fd >= 0 && !fstat(fd, &file) && file.st_size > (off_t)sizeof(struct shared) &&
        read(fd, &version, sizeof version) == sizeof version && version == SHARED_VERSION)
        raise_flag(fd, offsetof(struct shared, displaced));
}

void shared_export(const struct facility *facility)
{
    displace(secure_getenv(SHARED_VARIABLE));
    setenv(SHARED_VARIABLE, PATH_OF("%s/" SHARED_FILE, facility->folder), 1);
}

bool shared_is_mapped(const struct facility *facility, const struct maps *maps)
{
    char ending[FACILITY_NAME_MAX + 16];
    snprintf(ending, sizeof ending, "/%s/" SHARED_FILE, facility->name);
    for (size_t i = 0; i < maps->count; i++) {
        if (strstr(maps->entries[i].path, ending))
            return true;
    }
    return false;
}

void shared_remove(const struct facility *facility)
{
    SCOPED_FD fd = handle_open_file(facility, SHARED_FILE, 0);
    if (fd >= 0) {
        raise_flag(fd, offsetof(struct shared, ended));
        /* A killed recorder has left the gate open, and the fast path looks no further. */
        if (pwrite(fd, (uint8_t[NRM2_MAJORS]){0}, NRM2_MAJORS,
                   sizeof(struct shared) + offsetof(struct direct, open)) < 0)
            errno = 0;
        /* Programs that run on keep the file mapped, and still read its headers. */
        const int hole = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
        off_t slots = (off_t)(sizeof(struct shared) + direct_slots_offset(machine_cpus()));
        fallocate(fd, hole, offsetof(struct shared, mailboxes), MAILBOXES * sizeof(struct mailbox));
        fallocate(fd, hole, slots, lseek(fd, 0, SEEK_END));
    }
    handle_remove_file(facility, SHARED_FILE);
    handle_remove_file(facility, CLAIM_FILE);
}

int unpinned_claim(struct facility *facility)
{
    facility->claim_fd = handle_open_file(facility, CLAIM_FILE, O_CREAT);
    if (facility->claim_fd >= 0 && !flock(facility->claim_fd, LOCK_EX | LOCK_NB))
        return 0;
    if (errno == EWOULDBLOCK)
        return loader_fail(
            EBUSY, "facility %s was made without root and ends with its recorder; stop that",
            facility->name);
    return loader_fail(errno, "cannot write in %s: %m", facility->folder);
}

bool is_unpinned(const struct facility *facility)
{
    return !access(PATH_OF("%s/" CLAIM_FILE, facility->folder), F_OK);
}
