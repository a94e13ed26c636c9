#include "loader/files/path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "nrm2/util.h"

#define MOST_LINKS 40
#define HOLD (O_PATH | O_CLOEXEC)

struct walk {
    struct location *at;
    struct stat folder;
    char path[PATH_MAX];
    const char *rest; /* what is left of `path` */
    int links;
};

static int fail(int code)
{
    errno = code;
    return -1;
}

void location_close(struct location *location)
{
    close_if_open(location->folder);
    location->folder = -1;
}

/* Takes over the descriptor, which is negative after a failed call. */
static int enter(struct walk *walk, int folder)
{
    struct location *at = walk->at;
    location_close(at);
    at->folder = folder;
    return folder < 0 ? -1 : fstat(folder, &walk->folder);
}

/* Enters the folder that the location's name stands for. */
static int descend(struct walk *walk, int folder)
{
    struct location *at = walk->at;
    if (strcmp(at->name, ".") != 0)
        at->name = stpcpy(strchr(at->name, 0), "/");
    return enter(walk, folder);
}

static int start_at_root(struct walk *walk)
{
    walk->at->name = stpcpy(walk->at->path, "/");
    return enter(walk, open("/", HOLD | O_DIRECTORY));
}

static int take_component(struct walk *walk)
{
    struct location *at = walk->at;
    walk->rest += strspn(walk->rest, "/");
    size_t length = strcspn(walk->rest, "/");
    if (at->name - at->path + length + sizeof "./" > PATH_MAX)
        return fail(ENAMETOOLONG);
    *(char *)mempcpy(at->name, length ? walk->rest : ".", length ?: 1) = 0;
    walk->rest += length;
    at->lent = at->invoker->user && !at->planted && !walk->folder.st_uid &&
               !(walk->folder.st_mode & S_IWOTH);
    return 0;
}

/* The kernel's rule of fs.protected_symlinks: no following a stranger's link in /tmp. */
static bool may_follow(const struct walk *walk, const struct stat *link)
{
    uid_t user = walk->at->invoker->user ?: geteuid();
    return (walk->folder.st_mode & (S_ISVTX | S_IWOTH)) != (S_ISVTX | S_IWOTH) ||
           link->st_uid == user || link->st_uid == walk->folder.st_uid;
}

/* Puts the link's text in front of what is left of the path. */
static int follow_text(struct walk *walk, int link)
{
    char text[PATH_MAX];
    ssize_t length = readlinkat(link, "", text, sizeof text);
    if (length <= 0)
        return length ? -1 : fail(ENOENT);
    size_t rest = strlen(walk->rest) + 1;
    if (length + rest > sizeof walk->path)
        return fail(ENAMETOOLONG);
    memmove(walk->path + length, walk->rest, rest);
    walk->rest = memcpy(walk->path, text, length);
    return *text == '/' ? start_at_root(walk) : 0;
}

/* These two return 1 at the end of the path, and 0 to go on. */
static int follow_link(struct walk *walk, int fd, const struct stat *link)
{
    struct location *at = walk->at;
    if (++walk->links > MOST_LINKS)
        return fail(ELOOP);
    if (!may_follow(walk, link))
        return fail(EACCES);
    if (link->st_uid || walk->folder.st_uid || walk->folder.st_mode & (S_IWGRP | S_IWOTH)) {
        at->planted = true;
        at->lent = false;
    }
    struct statfs system;
    if (fstatfs(at->folder, &system) || system.f_type != PROC_SUPER_MAGIC)
        return follow_text(walk, fd);
    /* Only the kernel can follow the magic links of /proc. */
    if (!*walk->rest)
        return at->in_proc = true;
    return descend(walk, IN_FOLDER(at, openat(at->folder, at->name, HOLD | O_DIRECTORY)));
}

static int step(struct walk *walk, bool follow)
{
    struct location *at = walk->at;
    if (take_component(walk))
        return -1;
    bool last = !*walk->rest;
    if (last && !follow)
        return 1;
    if (!last) {
        /* O_DIRECTORY also triggers an automount. */
        int folder = IN_FOLDER(at, openat(at->folder, at->name, HOLD | O_NOFOLLOW | O_DIRECTORY));
        if (folder >= 0 || errno != ENOTDIR)
            return descend(walk, folder);
    }
    SCOPED_FD fd = IN_FOLDER(at, openat(at->folder, at->name, HOLD | O_NOFOLLOW));
    if (fd < 0)
        return last && errno == ENOENT ? 1 : -1;
    struct stat file;
    return fstat(fd, &file)        ? -1
           : S_ISLNK(file.st_mode) ? follow_link(walk, fd, &file)
           : last                  ? 1
                                   : fail(ENOTDIR);
}

int location_find(struct location *location, const struct invoker *invoker, const char *path,
                  bool follow)
{
    *location = (struct location){.invoker = invoker, .folder = -1, .name = location->path};
    struct walk walk = {.at = location};
    if (!*path || strlen(path) >= sizeof walk.path)
        return fail(*path ? ENAMETOOLONG : ENOENT);
    walk.rest = memcpy(walk.path, path, strlen(path) + 1);
    int result = *path == '/' ? start_at_root(&walk) : enter(&walk, open(".", HOLD | O_DIRECTORY));
    while (!result)
        result = step(&walk, follow);
    if (result < 0)
        location_close(location);
    return result < 0 ? -1 : 0;
}

int location_stat(const struct location *location, const char *name, struct stat *file)
{
    return IN_FOLDER(location, fstatat(location->folder, name, file, AT_SYMLINK_NOFOLLOW));
}

/*
 * For a name such as /dev/stdout, returns the descriptor if it is open for that access, or else -1.
 * A socket, or a pipe that root owns, could not be opened again by name.
 */
static int own_descriptor(const struct location *location, int flags)
{
    struct stat folder, own, file;
    if (!location->in_proc || location->planted || fstat(location->folder, &folder) ||
        stat("/proc/self/fd", &own) || !same_file(&folder, &own))
        return -1;
    int fd = (int)strtol(location->name, NULL, 10), mode = fcntl(fd, F_GETFL);
    if (mode < 0 || mode & O_PATH || fstat(fd, &file) ||
        ((mode & O_ACCMODE) != O_RDWR && (mode & O_ACCMODE) != (flags & O_ACCMODE)))
        return -1;
    /* A close-on-exec file was opened by this process, not passed in by the user. */
    return S_ISREG(file.st_mode) && fcntl(fd, F_GETFD) & FD_CLOEXEC ? -1 : fd;
}

int location_open(const struct location *location, int flags)
{
    int fd = own_descriptor(location, flags), nofollow = location->in_proc ? 0 : O_NOFOLLOW;
    if (fd >= 0)
        return fcntl(fd, F_DUPFD_CLOEXEC, 3);
    flags |= O_CLOEXEC | O_NOCTTY;
    fd = AS_INVOKER(location->invoker, openat(location->folder, location->name, flags | nofollow));
    if (fd >= 0 || errno != EACCES || !location->lent)
        return fd;
    /* Reopening through a descriptor tests the file's permissions, and not the folder's. */
    SCOPED_FD located = openat(location->folder, location->name, HOLD | nofollow);
    if (located < 0)
        return -1;
    return AS_INVOKER(location->invoker, open(PATH_OF("/proc/thread-self/fd/%d", located), flags));
}

int path_open(const struct invoker *invoker, const char *path, int flags)
{
    if (!invoker->user)
        return open(path, flags | O_CLOEXEC | O_NOCTTY);
    struct location location;
    int fd = location_find(&location, invoker, path, true) ? -1 : location_open(&location, flags);
    location_close(&location);
    return fd;
}

int path_remove(const struct invoker *invoker, const char *path, int flags)
{
    struct location location;
    struct stat file;
    int result = location_find(&location, invoker, path, false);
    if (!result && !(result = location_stat(&location, location.name, &file))) {
        location.lent &= file.st_uid == invoker->user;
        result = IN_FOLDER(&location, unlinkat(location.folder, location.name, flags));
    }
    location_close(&location);
    return result;
}
