#include "cli/remote_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define PREFIX "swtrace-"
#define REST "rest.%" PRIu64

bool folder_open(struct folder *folder, const char *path)
{
    if (!realpath(path, folder->path))
        return false;
    /* A fetch removes what it has sent, so it takes no other kind of folder. */
    errno = EINVAL;
    if (!strncmp(basename(folder->path), PREFIX, strlen(PREFIX)))
        folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder->fd >= 0;
}

bool folder_make(struct folder *folder, const char *parent)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" PREFIX "XXXXXX", parent);
    if (!mkdtemp(path) || !folder_open(folder, path))
        return false;
    /* Some file systems have no owners or locks, and the trace is worth more than either. */
    if (fchown(folder->fd, folder->owner, folder->group))
        errno = 0;
    folder_lock(folder);
    return true;
}

bool folder_lock(const struct folder *folder)
{
    return !flock(folder->fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK;
}

bool folder_identify(const char *name, struct folder_file *file)
{
    uint64_t value = strtoull(name + strcspn(name, "0123456789"), NULL, 10);
    char snapshot[64], rest[64];
    snprintf(snapshot, sizeof snapshot, FOLDER_SNAPSHOT, value);
    snprintf(rest, sizeof rest, REST, value);
    *file =
        (struct folder_file){strcmp(name, snapshot) ? 0 : value, strcmp(name, rest) ? 0 : value};
    return file->number || !strcmp(name, rest) || !strcmp(name, FOLDER_TRACE);
}

static int is_ours(const struct dirent *entry)
{
    return folder_identify(entry->d_name, &(struct folder_file){0});
}

int folder_list(const struct folder *folder, struct dirent ***entries)
{
    return scandirat(folder->fd, ".", entries, is_ours, versionsort);
}

int folder_create_rest(const struct folder *folder, uint64_t offset)
{
    char name[64];
    snprintf(name, sizeof name, REST, offset);
    int fd = openat(folder->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && fchown(fd, folder->owner, folder->group))
        errno = 0;
    return fd;
}

void folder_empty_snapshot(const struct folder *folder, uint64_t number)
{
    char name[64];
    snprintf(name, sizeof name, FOLDER_SNAPSHOT, number);
    int fd = openat(folder->fd, name, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
}

bool folder_remove(const struct folder *folder)
{
    struct dirent **entries = NULL;
    for (int i = folder_list(folder, &entries); i-- > 0; free(entries[i]))
        unlinkat(folder->fd, entries[i]->d_name, 0);
    free(entries);
    return !rmdir(folder->path);
}
