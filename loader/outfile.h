/*
 * Opens a trace file so that a failed recording never destroys an earlier one. While a file of that
 * name has contents, the new trace is written to NAME.partial and takes the name when it is
 * complete.
 */
#ifndef LOADER_OUTFILE_H
#define LOADER_OUTFILE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* Plain data, so that another process can go on with the file. */
struct outfile {
    char path[PATH_MAX];
    char writing[PATH_MAX + 32]; /* where the data is now */
    bool regular;
    dev_t device;
    ino_t inode;
};

/* Fills `absolute`, which has room for PATH_MAX. "-" stays as it is. */
int outfile_absolute(const char *path, char *absolute);

/* Replaces the absolute `path`, of PATH_MAX, with where its links lead, even to a missing file. */
bool outfile_follow(char *path);

/* These three return a descriptor or a negative errno. `owner` and `group` may be -1. */
int outfile_open(struct outfile *output, const char *path, uid_t owner, gid_t group);
int outfile_reopen(const struct outfile *output);
/* Replaces nothing and follows no link: -EEXIST if the absolute `path` or its .partial exists. */
int outfile_open_new(struct outfile *output, const char *path, uid_t owner, gid_t group);

/* Cuts off what follows the first `size` bytes and goes on there, where the file allows it. */
void outfile_rewind(const struct outfile *output, int fd, off_t size);

/* Gives the file its name. */
int outfile_publish(struct outfile *output);

/* Moves the file to `path`, also on another file system. */
int outfile_move(const struct outfile *output, const char *path);

bool outfile_is(const struct outfile *output, const char *path);

void outfile_remove(const struct outfile *output);

#endif
