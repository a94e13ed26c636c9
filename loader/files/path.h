/*
 * Follows a path that a user chose, with the rights of that user under sudo (see invoker.h).
 *
 * There is one exception, so that `sudo swtrace record -o /var/log/x.nrm2` works: root's rights are
 * lent to enter one of root's folders and to add a file to it, unless the way there led through a
 * link that another user could have made. They are never lent to open a file that exists.
 *
 * Each step starts from a descriptor of the folder before it, so nothing can be exchanged between
 * a check and its use. Failures return -1 and set errno.
 */
#pragma once

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "loader/files/invoker.h"

/* A name in a folder. The file need not exist. */
struct location {
    const struct invoker *invoker;
    int folder;
    char path[PATH_MAX]; /* with links resolved; relative if the given path was */
    char *name;          /* the last component of `path` */
    bool planted;        /* a user other than root could have made a link on the way */
    bool lent;           /* root's rights may be used for the folder */
    bool in_proc;        /* the name is a link such as /proc/self/fd/1, which has no path */
};

/* With `follow`, a link at the end is followed too, even to a missing file. */
int location_find(struct location *location, const struct invoker *invoker, const char *path,
                  bool follow);

/* Keeps errno. Safe after location_find() has failed. */
void location_close(struct location *location);

/* Makes a call that looks into the folder or changes it, with the rights that apply there. */
#define IN_FOLDER(location, call)                                                 \
    ({                                                                            \
        int first_ = AS_INVOKER((location)->invoker, call);                       \
        first_ < 0 && errno == EACCES && (location)->lent ? (int)(call) : first_; \
    })

/* As lstat(), for a name in the location's folder. */
int location_stat(const struct location *location, const char *name, struct stat *file);

/* These open a file that exists. */
int location_open(const struct location *location, int flags);
int path_open(const struct invoker *invoker, const char *path, int flags);

/* As unlinkat(). */
int path_remove(const struct invoker *invoker, const char *path, int flags);
