#include "loader/common/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "loader/common/clock.h"

static bool read_file(char *text, size_t size, const char *path_format, va_list arguments)
{
    char path[PATH_MAX];
    vsnprintf(path, sizeof path, path_format, arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    if (length < 0)
        return false;
    text[length - (length && text[length - 1] == '\n')] = 0;
    return true;
}

bool read_text(char *text, size_t size, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    bool good = read_file(text, size, path_format, arguments);
    va_end(arguments);
    return good;
}

int64_t read_number(const char *key, const char *path_format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, path_format);
    const char *at =
        read_file(text, sizeof text, path_format, arguments) ? strstr(text, key) : NULL;
    va_end(arguments);
    return at ? strtoll(at + strlen(key), NULL, 10) : -1;
}

void remove_folder(const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(fd, entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
}

pid_t next_id(DIR *folder)
{
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            return id;
    }
    return 0;
}

static bool has_memory(pid_t tid)
{
    char path[64], byte;
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    return readlink(path, &byte, 1) >= 0 || errno != ENOENT;
}

pid_t live_thread(pid_t pid)
{
    if (has_memory(pid))
        return pid;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    pid_t tid;
    while ((tid = next_id(threads)) && !has_memory(tid))
        continue;
    if (threads)
        closedir(threads);
    return tid ?: pid;
}

int read_maps(pid_t pid, struct maps *maps)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", live_thread(pid));
    int fd = open(path, O_RDONLY | O_CLOEXEC), status = fd < 0 ? -1 : maps_read(fd, maps);
    if (fd >= 0)
        close(fd);
    return status;
}

struct executable executable_of(pid_t pid, uint64_t time, const struct maps_entry *entry)
{
    return (struct executable){
        .pid = pid,
        .time = time,
        .address = entry->start,
        .size = entry->end - entry->start,
        .offset = entry->offset,
        .file = {makedev(entry->device_major, entry->device_minor), entry->inode},
        .path = entry->path,
        .listed = true};
}

void each_executable(pid_t pid, void (*visit)(const struct executable *, void *), void *context)
{
    uint64_t time = clock_now();
    struct maps maps;
    if (read_maps(pid, &maps))
        return;
    for (size_t i = 0; i < maps.count; i++) {
        struct executable executable = executable_of(pid, time, &maps.entries[i]);
        if (maps.entries[i].executable)
            visit(&executable, context);
    }
    maps_free(&maps);
}
