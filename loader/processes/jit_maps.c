#include "loader/processes/jit_maps.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/common/procfs.h"
#include "names/keymap.h"

static uint32_t innermost_pid(uint32_t pid)
{
    char path[64], *line = NULL;
    size_t capacity;
    snprintf(path, sizeof path, "/proc/%u/status", pid);
    FILE *status = fopen(path, "re");
    if (!status)
        return pid;
    while (getline(&line, &capacity, status) > 0) {
        if (!strncmp(line, "NSpid:\t", strlen("NSpid:\t")))
            pid = strtoul(strrchr(line, '\t'), NULL, 10);
    }
    free(line);
    fclose(status);
    return pid;
}

static bool is_folder(int fd, const struct stat *folder)
{
    struct stat status;
    return !fstat(fd, &status) && status.st_dev == folder->st_dev &&
           status.st_ino == folder->st_ino;
}

/* The descriptor of the process's /tmp, or -1 if the drain shares or cannot reach the folder. */
static int hold_tmp(struct jit_maps *maps, uint32_t pid)
{
    char path[64];
    struct stat theirs, ours;
    snprintf(path, sizeof path, "/proc/%d/root/tmp", live_thread((pid_t)pid));
    if (lstat(path, &theirs) ||
        (!stat("/tmp", &ours) && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino))
        return -1;
    for (size_t i = 0; i < maps->count; i++) {
        if (is_folder(maps->folders[i], &theirs))
            return maps->folders[i];
    }
    int fd = maps->count < MOST_JIT_FOLDERS
                 ? open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    if (fd >= 0)
        maps->folders[maps->count++] = fd;
    return fd;
}

void jit_maps_add(struct jit_maps *maps, uint32_t pid)
{
    if (maps->latest_pid == pid)
        return;
    maps->latest_pid = pid;
    uint32_t inner = innermost_pid(pid);
    int folder = hold_tmp(maps, pid);
    char target[96], path[PATH_MAX];
    if (folder >= 0)
        snprintf(target, sizeof target, "/proc/%d/fd/%d/perf-%u.map", getpid(), folder, inner);
    else if (inner != pid)
        snprintf(target, sizeof target, "/tmp/perf-%u.map", inner);
    else
        return;
    snprintf(path, sizeof path, "%s/jit", maps->facility_folder);
    mkdir(path, 0700);
    snprintf(path, sizeof path, "%s/jit/%u", maps->facility_folder, pid);
    unlink(path);
    if (symlink(target, path))
        maps->latest_pid = 0;
}

/* The descriptor behind a link that jit_maps_add() made, or -1. */
static int folder_behind(DIR *links, const char *name)
{
    char target[96] = "";
    const char *fd = readlinkat(dirfd(links), name, target, sizeof target - 1) > 0
                         ? strstr(target, "/fd/")
                         : NULL;
    return fd ? (int)strtol(fd + strlen("/fd/"), NULL, 10) : -1;
}

void jit_maps_forget(struct jit_maps *maps, const struct records *log)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/jit", maps->facility_folder);
    SCOPED_DIR *links = opendir(path);
    if (!links)
        return;
    struct keymap known = {0};
    bool whole = true, used[MOST_JIT_FOLDERS] = {0};
    FOR_EACH_RECORD (record, log)
        whole &= keymap_put(&known, record->ids >> 32, 0, record);
    for (const struct dirent *entry; whole && (entry = readdir(links));) {
        if (!keymap_get(&known, strtoul(entry->d_name, NULL, 10), 0))
            unlinkat(dirfd(links), entry->d_name, 0);
        int fd = folder_behind(links, entry->d_name);
        for (size_t i = 0; i < maps->count; i++)
            used[i] |= maps->folders[i] == fd;
    }
    for (size_t i = maps->count; whole && i-- > 0;) {
        if (!used[i]) {
            close(maps->folders[i]);
            maps->folders[i] = maps->folders[--maps->count];
        }
    }
    maps->latest_pid = 0;
    keymap_free(&known, NULL);
}

void jit_maps_close(struct jit_maps *maps)
{
    while (maps->count)
        close(maps->folders[--maps->count]);
}

void jit_maps_unpublish(const char *facility_folder)
{
    remove_folder("%s/jit", facility_folder);
}
