/*
 * A process in a container writes perf-PID.map to its own /tmp, under its own idea of its ID, and
 * both go with it. The drain keeps that folder open and links `jit/PID` to the file in it.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/common/procfs.h"
#include "loader/metadata/names.h"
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

/* The descriptor of the process's /tmp, or -1 when that is the drain's own or out of reach. */
static int hold_tmp(struct facility_names *names, uint32_t pid)
{
    char path[64];
    struct stat theirs, ours;
    snprintf(path, sizeof path, "/proc/%d/root/tmp", live_thread((pid_t)pid));
    if (lstat(path, &theirs) ||
        (!stat("/tmp", &ours) && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino))
        return -1;
    for (size_t i = 0; i < names->held_count; i++) {
        if (is_folder(names->held[i], &theirs))
            return names->held[i];
    }
    int fd = names->held_count < MOST_HELD_FOLDERS
                 ? open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    if (fd >= 0)
        names->held[names->held_count++] = fd;
    return fd;
}

void names_saw_jit(struct facility *facility, uint32_t pid)
{
    struct facility_names *names = facility_names(facility);
    if (!names || names->last_jit == pid)
        return;
    names->last_jit = pid;
    uint32_t inner = innermost_pid(pid);
    int folder = hold_tmp(names, pid);
    char target[96], path[PATH_MAX];
    if (folder >= 0)
        snprintf(target, sizeof target, "/proc/%d/fd/%d/perf-%u.map", getpid(), folder, inner);
    else if (inner != pid)
        snprintf(target, sizeof target, "/tmp/perf-%u.map", inner);
    else
        return;
    snprintf(path, sizeof path, "%s/jit", facility->folder);
    mkdir(path, 0700);
    snprintf(path, sizeof path, "%s/jit/%u", facility->folder, pid);
    unlink(path);
    if (symlink(target, path))
        names->last_jit = 0;
}

/* The descriptor behind a link that names_saw_jit() made, or -1. */
static int held_behind(DIR *links, const char *name)
{
    char target[96] = "";
    const char *fd = readlinkat(dirfd(links), name, target, sizeof target - 1) > 0
                         ? strstr(target, "/fd/")
                         : NULL;
    return fd ? (int)strtol(fd + strlen("/fd/"), NULL, 10) : -1;
}

void names_forget_jit(struct facility *facility, const struct records *records)
{
    struct facility_names *names = facility->names;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/jit", facility->folder);
    DIR *links = names ? opendir(path) : NULL;
    if (!links)
        return;
    struct keymap known = {0};
    bool whole = true, used[MOST_HELD_FOLDERS] = {0};
    FOR_EACH_RECORD (record, records)
        whole &= keymap_put(&known, record->ids >> 32, 0, record);
    for (const struct dirent *entry; whole && (entry = readdir(links));) {
        if (!keymap_get(&known, strtoul(entry->d_name, NULL, 10), 0))
            unlinkat(dirfd(links), entry->d_name, 0);
        int fd = held_behind(links, entry->d_name);
        for (size_t i = 0; i < names->held_count; i++)
            used[i] |= names->held[i] == fd;
    }
    for (size_t i = names->held_count; whole && i-- > 0;) {
        if (!used[i]) {
            close(names->held[i]);
            names->held[i] = names->held[--names->held_count];
        }
    }
    names->last_jit = 0;
    keymap_free(&known, NULL);
    closedir(links);
}

void names_remove(const struct facility *facility)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" NAMES_FILE, facility->folder);
    unlink(path);
    snprintf(path, sizeof path, "%s/jit", facility->folder);
    DIR *links = opendir(path);
    if (!links)
        return;
    for (const struct dirent *entry; (entry = readdir(links));)
        unlinkat(dirfd(links), entry->d_name, 0);
    closedir(links);
    rmdir(path);
}
