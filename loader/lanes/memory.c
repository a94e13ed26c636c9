#include "loader/lanes/memory.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "loader/facility/handle.h"
#include "loader/lanes/geometry.h"

#define DRAIN_FILE MEMORY_FOLDER "/drain"
#define MOUNT_POINT(facility) PATH_OF("%s/" MEMORY_FOLDER, (facility)->folder)

static uint64_t drain_bytes(const struct geometry *geometry)
{
    return MAX(geometry_bytes(geometry, MEMORY_DRAIN), 1);
}

static int make_file(const struct facility *facility, const char *name, uint64_t size, uid_t owner,
                     gid_t group)
{
    SCOPED_FD fd = handle_open_file(facility, name, O_CREAT | O_EXCL);
    if (fd < 0 || ftruncate(fd, (off_t)size) || fchown(fd, owner, group) ||
        fchmod(fd, group == (gid_t)-1 ? 0600 : 0660))
        return loader_fail(errno, "cannot make %s/%s: %m", facility->folder, name);
    return 0;
}

/*
 * It has no size limit, which a user who may write one file could use up to the other's harm.
 * A marker should not wait for swap, but only Linux 6.4 and later can rule that out.
 */
static int mount_memory(const char *path)
{
    const unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;
    return mount("swtrace", path, "tmpfs", flags, "mode=0755,size=0,noswap") &&
           (errno != EINVAL || mount("swtrace", path, "tmpfs", flags, "mode=0755,size=0"));
}

int lane_memory_make(struct facility *facility)
{
    const struct state *state = facility->state;
    const char *path = MOUNT_POINT(facility);
    uint64_t direct = geometry_bytes(&state->geometry, MEMORY_DIRECT),
             drain = drain_bytes(&state->geometry);
    if (mkdir(path, 0755) || mount_memory(path))
        return loader_fail(errno == EACCES ? EPERM : errno, "cannot mount a tmpfs on %s: %m", path);
    return make_file(facility, DIRECT_FILE, direct, state->settings.owner, state->settings.group)
               ?: make_file(facility, DRAIN_FILE, drain, -1, -1);
}

/* The latest handle on a facility whose direct file other users may write, and so shorten. */
static _Thread_local struct {
    char *start;
    size_t size;
    struct state *state;
} exposed;

/* Puts zeros in place of the lanes, so that the recorder survives with the kernel's events. */
static void survive_shortening(int number, siginfo_t *info, void *context)
{
    (void)context;
    if ((size_t)((char *)info->si_addr - exposed.start) < exposed.size &&
        mmap(exposed.start, exposed.size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED)
        exposed.state->direct_cut = true;
    else
        signal(number, SIG_DFL);
}

static void expect_shortening(const struct facility *facility, size_t size)
{
    struct sigaction handler;
    exposed.start = (char *)facility->direct;
    exposed.size = size;
    exposed.state = facility->state;
    if (!sigaction(SIGBUS, NULL, &handler) && handler.sa_handler == SIG_DFL)
        sigaction(SIGBUS,
                  &(struct sigaction){.sa_sigaction = survive_shortening, .sa_flags = SA_SIGINFO},
                  NULL);
}

static void *map_memory(struct facility *facility, const char *file, size_t size)
{
    return facility->state->power == POWER_ALL
               ? facility_map(facility, handle_open_file(facility, file, 0), size, "lanes")
               : facility_map_anonymous(facility, size, "lanes");
}

int lane_memory_map(struct facility *facility)
{
    const struct state *state = facility->state;
    size_t direct = geometry_bytes(&state->geometry, MEMORY_DIRECT);
    if (!(facility->drain_slots =
              map_memory(facility, DRAIN_FILE, drain_bytes(&state->geometry))) ||
        (!state->shares && !(facility->direct = map_memory(facility, DIRECT_FILE, direct))))
        return -EIO;
    if (state->power == POWER_ALL &&
        (state->settings.group != (gid_t)-1 || state->settings.owner != (uid_t)-1))
        expect_shortening(facility, direct);
    return 0;
}

int lane_memory_allocate(const struct facility *facility, void *start, size_t size)
{
    if (!facility->shared && facility->state->power != POWER_ALL)
        return 0;
    char *file = facility->shared ? (char *)facility->shared : (char *)facility->direct;
    size_t before = (uintptr_t)start % getpagesize();
    SCOPED_FD fd = handle_open_file(facility, facility->shared ? SHARED_FILE : DIRECT_FILE, 0);
    int code = fd < 0 ? errno : posix_fallocate(fd, (char *)start - file, (off_t)size);
    if (code)
        return loader_fail(code,
                           "cannot make the buffers in %s: %m; choose smaller ones with -s, or "
                           "another SWTRACE_DIR",
                           facility->folder);
    /* A page is cleared when it is first read. A writer is spared that, and maps many at once. */
    madvise((char *)start - before, before + size, MADV_POPULATE_READ);
    return 0;
}

void lane_memory_release(const struct facility *facility)
{
    const struct geometry *geometry = &facility->state->geometry;
    uint64_t kept = roundup(direct_slots_offset(geometry->cpus), getpagesize()),
             size = geometry_bytes(geometry, MEMORY_DIRECT);
    if (size > kept)
        madvise((char *)facility->direct + kept, size - kept, MADV_REMOVE);
    madvise(facility->drain_slots, drain_bytes(geometry), MADV_REMOVE);
}

void lane_memory_remove(const struct facility *facility)
{
    umount2(MOUNT_POINT(facility), MNT_DETACH | UMOUNT_NOFOLLOW);
    rmdir(MOUNT_POINT(facility));
}
