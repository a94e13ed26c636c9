#include "remote/folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "loader/files/path.h"
#include "nrm2/util.h"

#define PREFIX "swtrace-"
#define UNIQUE "XXXXXX"
#define REST "rest.%" PRIu64

bool folder_open(struct folder *folder, const char *path)
{
    if (!realpath(path, folder->path))
        return false;
    /* A fetch removes what it has sent, so it takes no other kind of folder. */
    errno = EINVAL;
    if (starts_with(basename(folder->path), PREFIX))
        folder->fd = path_open(invoker_of_process(), path, O_RDONLY | O_DIRECTORY);
    return folder->fd >= 0;
}

/* As mkdtemp(). Returns the new folder's descriptor, or -1. */
static int make_unique(const struct location *location)
{
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    int result;
    do {
        unsigned char random[sizeof UNIQUE - 1];
        if (getentropy(random, sizeof random))
            return -1;
        for (size_t i = 0; i < sizeof random; i++)
            location->name[strlen(PREFIX) + i] = alphabet[random[i] % (sizeof alphabet - 1)];
        result = IN_FOLDER(location, mkdirat(location->folder, location->name, 0700));
    } while (result && errno == EEXIST);
    return result ? -1
                  : IN_FOLDER(location, openat(location->folder, location->name,
                                               O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

bool folder_make(struct folder *folder, const char *parent)
{
    const struct invoker *invoker = invoker_of_process();
    struct location location;
    if (location_find(&location, invoker, PATH_OF("%s/" PREFIX UNIQUE, parent), false))
        return false;
    /* An invoker who may write there could swap the new folder for one of root's. */
    location.lent &=
        AS_INVOKER(invoker, faccessat(location.folder, ".", W_OK | X_OK, AT_EACCESS)) != 0;
    folder->fd = make_unique(&location);
    location_close(&location);
    if (folder->fd < 0 || !realpath(location.path, folder->path))
        return false;
    /*
     * Some file systems have no owners or locks, and the trace is worth more than either. Where
     * root's rights were not lent, the folder is the invoker's already.
     */
    if (location.lent && fchown(folder->fd, invoker->user, invoker->group))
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
    return AS_INVOKER(invoker_of_process(),
                      scandirat(folder->fd, ".", entries, is_ours, versionsort));
}

int folder_open_file(const struct folder *folder, const char *name, int flags)
{
    return AS_INVOKER(invoker_of_process(),
                      openat(folder->fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
}

int folder_create_rest(const struct folder *folder, uint64_t offset)
{
    return folder_open_file(folder, PATH_OF(REST, offset), O_WRONLY | O_CREAT | O_EXCL);
}

void folder_empty_snapshot(const struct folder *folder, uint64_t number)
{
    close_if_open(folder_open_file(folder, PATH_OF(FOLDER_SNAPSHOT, number), O_WRONLY | O_TRUNC));
}

bool folder_remove(const struct folder *folder)
{
    struct dirent **entries = NULL;
    for (int i = folder_list(folder, &entries); i-- > 0; free(entries[i]))
        (void)AS_INVOKER(invoker_of_process(), unlinkat(folder->fd, entries[i]->d_name, 0));
    free(entries);
    return !path_remove(invoker_of_process(), folder->path, AT_REMOVEDIR);
}
