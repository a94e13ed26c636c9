#include "loader/attach/pins.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#define PROGRAM_PREFIX "program-"

char *pin_path(const struct facility *facility, const char *name, char *path)
{
    snprintf(path, PATH_MAX, "%s/" PINS_FOLDER "/%s", facility->folder, name);
    return path;
}

int pins_mount(struct facility *facility)
{
    char path[PATH_MAX];
    if (!mount("bpf", pin_path(facility, "", path), "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC,
               "mode=0755"))
        return 0;
    errno = errno == EACCES ? EPERM : errno;
    return loader_fail(errno, "cannot mount a bpffs on %s: %m; in a container, allow mounts", path);
}

bool pins_are_mounted(const struct facility *facility)
{
    char path[PATH_MAX];
    struct statfs system;
    return !statfs(pin_path(facility, "", path), &system) &&
           (uint32_t)system.f_type == BPF_FS_MAGIC;
}

int pin_keep(struct facility *facility, const char *name, int fd)
{
    char path[PATH_MAX];
    if (facility->state->power == POWER_ALL)
        return bpf_obj_pin(fd, pin_path(facility, name, path))
                   ? loader_fail(errno, "cannot pin %s: %m", path)
                   : 0;
    struct link *pins = reallocarray(facility->pins, facility->pin_count + 1, sizeof *pins);
    facility->pins = pins ?: facility->pins;
    if (!pins || (fd = fcntl(fd, F_DUPFD_CLOEXEC, 3)) < 0)
        return loader_fail(errno, "cannot keep the BPF object %s: %m", name);
    snprintf(pins[facility->pin_count].name, PIN_NAME_MAX, "%s", name);
    pins[facility->pin_count++].fd = fd;
    return 0;
}

int pin_open(const struct facility *facility, const char *name)
{
    char path[PATH_MAX];
    if (facility->state->power == POWER_ALL)
        return bpf_obj_get(pin_path(facility, name, path));
    for (size_t i = 0; i < facility->pin_count; i++) {
        if (!strcmp(facility->pins[i].name, name))
            return fcntl(facility->pins[i].fd, F_DUPFD_CLOEXEC, 3);
    }
    errno = ENOENT;
    return -1;
}

static void pins_each(const struct facility *facility, const char *prefix,
                      void (*visit)(const char *name, int fd, void *), void *context)
{
    for (size_t i = 0; i < facility->pin_count; i++) {
        if (!strncmp(facility->pins[i].name, prefix, strlen(prefix)))
            visit(facility->pins[i].name, facility->pins[i].fd, context);
    }
    char path[PATH_MAX];
    DIR *pins = opendir(pin_path(facility, "", path));
    for (struct dirent *entry; pins && (entry = readdir(pins));) {
        int fd =
            strncmp(entry->d_name, prefix, strlen(prefix)) ? -1 : pin_open(facility, entry->d_name);
        if (fd >= 0) {
            visit(entry->d_name, fd, context);
            close(fd);
        }
    }
    if (pins)
        closedir(pins);
}

void pins_close(struct facility *facility)
{
    for (size_t i = 0; i < facility->pin_count; i++)
        close(facility->pins[i].fd);
    free(facility->pins);
}

const char *program_pin_name(const char *program, char name[PIN_NAME_MAX])
{
    snprintf(name, PIN_NAME_MAX, PROGRAM_PREFIX "%s", program);
    return name;
}

/* One that cannot be opened for another reason exists, and attaching it reports that reason. */
bool program_exists(const struct facility *facility, const char *name)
{
    int fd = pin_open(facility, program_pin_name(name, (char[PIN_NAME_MAX]){0}));
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno != ENOENT;
}

int program_open(const struct facility *facility, const char *name)
{
    int fd = pin_open(facility, program_pin_name(name, (char[PIN_NAME_MAX]){0}));
    return fd < 0 ? loader_fail(errno, "cannot open the BPF program %s of facility %s: %m", name,
                                facility->name)
                  : fd;
}

static void add_missed(const char *name, int fd, void *missed)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;
    /* What re-enters fault_kernel is its own reading of a user stack. */
    if (strcmp(name, PROGRAM_PREFIX "fault_kernel") != 0 &&
        !bpf_obj_get_info_by_fd(fd, &info, &size))
        *(uint64_t *)missed += info.recursion_misses;
}

uint64_t programs_missed(const struct facility *facility)
{
    uint64_t missed = 0;
    pins_each(facility, PROGRAM_PREFIX, add_missed, &missed);
    return missed;
}
