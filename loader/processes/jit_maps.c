#include "loader/processes/jit_maps.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/common/procfs.h"
#include "names/keymap.h"

/* The descriptor of the process's /tmp, or -1 if the drain shares or cannot reach the folder. */
static int hold_tmp(struct jit_maps *maps, uint32_t pid)
{
    struct stat theirs, ours, kept;
    const char *path = PATH_OF("/proc/%d/root/tmp", live_thread((pid_t)pid));
    if (lstat(path, &theirs) || (!stat("/tmp", &ours) && same_file(&ours, &theirs)))
        return -1;
    for (size_t i = 0; i < maps->count; i++) {
        if (!fstat(maps->folders[i], &kept) && same_file(&kept, &theirs))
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
    uint32_t inner = innermost_id((pid_t)pid) ?: pid;
    int folder = hold_tmp(maps, pid);
    char target[96];
    if (folder >= 0)
        snprintf(target, sizeof target, "/proc/%d/fd/%d/perf-%u.map", getpid(), folder, inner);
    else if (inner != pid)
        snprintf(target, sizeof target, "/tmp/perf-%u.map", inner);
    else
        return;
    mkdir(PATH_OF("%s/jit", maps->facility_folder), 0700);
    const char *path = PATH_OF("%s/jit/%u", maps->facility_folder, pid);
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
    SCOPED_DIR *links = opendir(PATH_OF("%s/jit", maps->facility_folder));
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
