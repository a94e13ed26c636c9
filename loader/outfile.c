#include "loader/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/error.h"

#define CREATE (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)
#define PARTIAL_NAMES 1000
#define MOST_LINKS 40

int outfile_absolute(const char *path, char *absolute)
{
    char current[PATH_MAX] = "", joined[PATH_MAX];
    if (!*path)
        return loader_fail(EINVAL, "the output file's name is empty");
    if (*path != '/' && strcmp(path, "-") != 0 && !getcwd(current, sizeof current))
        return loader_fail(errno, "cannot write %s: %m", path);
    if (snprintf(joined, sizeof joined, "%s%s%s", current, *current ? "/" : "", path) >= PATH_MAX)
        return loader_fail(ENAMETOOLONG, "cannot write %.100s...: %m", path);
    memcpy(absolute, joined, PATH_MAX);
    return 0;
}

/* An earlier .partial file is a failed recording's, and is not destroyed either. */
static int create_partial(struct outfile *output)
{
    int fd = -1;
    errno = EEXIST;
    for (int number = 0; fd < 0 && errno == EEXIST && number < PARTIAL_NAMES; number++) {
        snprintf(output->writing, sizeof output->writing, "%s.partial%.0d", output->path, number);
        fd = open(output->writing, CREATE, 0666);
    }
    return fd;
}

/* realpath() cannot say where a link to a missing file leads. */
bool outfile_follow(char *path)
{
    char target[PATH_MAX];
    for (int links = 0; links < MOST_LINKS; links++) {
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0)
            break;
        target[length] = 0;
        char *from = *target == '/' ? path : strrchr(path, '/') + 1;
        errno = ENAMETOOLONG;
        if (from - path + length >= PATH_MAX)
            return false;
        memcpy(from, target, length + 1);
    }
    return true;
}

static int create(struct outfile *output)
{
    struct stat earlier;
    char target[PATH_MAX];
    if (stat(output->path, &earlier)) {
        /* stat() has applied the kernel's rules on other users' links in shared folders. */
        if (errno != ENOENT || !outfile_follow(output->path))
            return -1;
        memcpy(output->writing, output->path, sizeof output->path);
        int fd = open(output->path, CREATE, 0666);
        return fd < 0 && errno == EEXIST ? create_partial(output) : fd;
    }
    if (!S_ISREG(earlier.st_mode)) {
        output->regular = false;
        return open(output->path, O_WRONLY | O_CLOEXEC);
    }
    /* A symbolic link stays, and the file behind it is replaced. */
    if (realpath(output->path, target))
        memcpy(output->path, target, sizeof target);
    int fd = create_partial(output);
    if (fd >= 0)
        fchmod(fd, earlier.st_mode & 0666);
    if (fd >= 0 && !earlier.st_size)
        outfile_publish(output);
    return fd;
}

static int adopt(struct outfile *output, int fd, const char *name, uid_t owner, gid_t group)
{
    struct stat file;
    if (fd < 0 || fstat(fd, &file))
        return loader_fail(errno, "cannot write %s: %m", name);
    output->device = file.st_dev;
    output->inode = file.st_ino;
    /* Some file systems have no owners, and the trace is worth more than its owner. */
    if (output->regular && fchown(fd, owner, group))
        errno = 0;
    return fd;
}

int outfile_open(struct outfile *output, const char *path, uid_t owner, gid_t group)
{
    *output = (struct outfile){.regular = strcmp(path, "-") != 0};
    int status = outfile_absolute(path, output->path);
    if (status)
        return status;
    memcpy(output->writing, output->path, sizeof output->path);
    int fd = output->regular ? create(output) : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    return adopt(output, fd, path, owner, group);
}

/* Whoever has created NAME.partial owns NAME, also among several recorders. */
int outfile_open_new(struct outfile *output, const char *path, uid_t owner, gid_t group)
{
    *output = (struct outfile){.regular = true};
    int status = outfile_absolute(path, output->path);
    if (status)
        return status;
    snprintf(output->writing, sizeof output->writing, "%s.partial", output->path);
    int fd = open(output->writing, CREATE, 0666);
    if (fd >= 0 && !faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW)) {
        close(fd);
        outfile_remove(output);
        fd = -1;
        errno = EEXIST;
    }
    return adopt(output, fd, path, owner, group);
}

static bool is_file(const struct outfile *output, const struct stat *file)
{
    return file->st_dev == output->device && file->st_ino == output->inode;
}

int outfile_reopen(const struct outfile *output)
{
    struct stat file;
    int fd = open(output->writing, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return loader_fail(errno, "cannot go on writing %s: %m", output->writing);
    if (!fstat(fd, &file) && is_file(output, &file) && !fcntl(fd, F_SETFL, 0))
        return fd;
    close(fd);
    return loader_fail(ESTALE, "cannot go on writing %s: it has been replaced", output->writing);
}

void outfile_rewind(const struct outfile *output, int fd, off_t size)
{
    if (output->regular && lseek(fd, 0, SEEK_END) > size && !ftruncate(fd, size))
        lseek(fd, size, SEEK_SET);
}

int outfile_publish(struct outfile *output)
{
    if (strcmp(output->writing, output->path) != 0 && rename(output->writing, output->path))
        return loader_fail(errno, "cannot rename %s to %s: %m", output->writing, output->path);
    memcpy(output->writing, output->path, sizeof output->path);
    return 0;
}

bool outfile_is(const struct outfile *output, const char *path)
{
    struct stat file;
    char absolute[PATH_MAX];
    return (!stat(path, &file) && is_file(output, &file)) ||
           (!outfile_absolute(path, absolute) && !strcmp(absolute, output->path));
}

void outfile_remove(const struct outfile *output)
{
    if (output->regular)
        unlink(output->writing);
}

static int copy(const char *from, int to)
{
    int fd = open(from, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    ssize_t sent = fd < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(to, fd, NULL, 1 << 30);
    int code = sent < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    return code;
}

int outfile_move(const struct outfile *output, const char *path)
{
    struct stat file;
    if (!output->regular || stat(output->writing, &file))
        return loader_fail(EINVAL, "the trace went to %s, which is not a file that can be moved",
                           output->writing);
    struct outfile target;
    int fd = outfile_open(&target, path, file.st_uid, file.st_gid);
    if (fd < 0)
        return fd;
    bool renamed = target.regular && !rename(output->writing, target.writing);
    int code = renamed ? 0 : copy(output->writing, fd);
    close(fd);
    if (code) {
        outfile_remove(&target);
        return loader_fail(code, "cannot write %s: %m; the trace is still in %s", path,
                           output->writing);
    }
    if (!renamed)
        outfile_remove(output);
    return outfile_publish(&target);
}
