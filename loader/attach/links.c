#include "loader/attach/links.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loader/attach/pins.h"

#define LINK_PREFIX "link-"
#define DETACH_WAIT_MS 5000

static char *link_path(const struct facility *facility, const char *name, char *path)
{
    char pin[sizeof LINK_PREFIX + PIN_NAME_MAX];
    snprintf(pin, sizeof pin, LINK_PREFIX "%s", name);
    return pin_path(facility, pin, path);
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool link_exists(const struct facility *facility, const char *name)
{
    for (size_t i = 0; i < facility->link_count; i++) {
        if (!strcmp(facility->links[i].name, name))
            return true;
    }
    char path[PATH_MAX];
    return !facility->state->traits.has_recorder && !access(link_path(facility, name, path), F_OK);
}

int link_keep(struct facility *facility, const char *name, int fd)
{
    if (fd < 0)
        return loader_fail(-fd, "cannot attach %s: %m", name);
    int status = 0;
    if (facility->state->traits.has_recorder) {
        struct link *links = reallocarray(facility->links, facility->link_count + 1, sizeof *links);
        if (links) {
            facility->links = links;
            snprintf(links[facility->link_count].name, PIN_NAME_MAX, "%s", name);
            links[facility->link_count++].fd = fd;
            return 0;
        }
        status = loader_fail(ENOMEM, "%m");
    } else {
        char path[PATH_MAX];
        if (bpf_obj_pin(fd, link_path(facility, name, path)))
            status = loader_fail(errno, "cannot pin %s: %m", path);
    }
    close(fd);
    return status;
}

int link_tracepoint(struct facility *facility, const char *program)
{
    int program_fd = program_open(facility, program);
    if (program_fd < 0)
        return program_fd;
    int status = link_keep(facility, program, bpf_raw_tracepoint_open(NULL, program_fd));
    close(program_fd);
    return status;
}

int link_perf_event(struct facility *facility, const char *program, const char *name,
                    struct perf_event_attr *event, int cpu)
{
    int program_fd = program_open(facility, program);
    if (program_fd < 0)
        return program_fd;
    event->size = sizeof *event;
    int fd = (int)syscall(SYS_perf_event_open, event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    int status = link_keep(facility, name,
                           fd < 0 ? -errno : bpf_link_create(program_fd, fd, BPF_PERF_EVENT, NULL));
    if (fd >= 0)
        close(fd);
    close(program_fd);
    return status;
}

/* Returns the link's ID. */
static uint32_t unpin(const char *path)
{
    struct bpf_link_info info = {0};
    uint32_t size = sizeof info;
    int fd = bpf_obj_get(path);
    if (fd >= 0) {
        bpf_obj_get_info_by_fd(fd, &info, &size);
        close(fd);
    }
    unlink(path);
    return info.id;
}

void links_unpin(const struct facility *facility, const char *prefix)
{
    char path[PATH_MAX];
    struct dirent **entries = NULL;
    int count = scandir(pin_path(facility, "", path), &entries, NULL, NULL);
    uint32_t ids[count > 0 ? count : 1];
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        bool wanted =
            starts_with(name, LINK_PREFIX) && starts_with(name + strlen(LINK_PREFIX), prefix);
        ids[i] = wanted ? unpin(pin_path(facility, name, path)) : 0;
        free(entries[i]);
    }
    free(entries);

    /* The kernel frees a link some time after its pin, and until then it would fire beside a new
     * one. */
    for (int i = 0, waited = 0; i < count; i++) {
        for (uint32_t next; ids[i] && waited < DETACH_WAIT_MS &&
                            !bpf_link_get_next_id(ids[i] - 1, &next) && next == ids[i];
             waited++)
            usleep(1000);
    }
}

void links_drop(struct facility *facility, const char *prefix)
{
    size_t kept = 0;
    for (size_t i = 0; i < facility->link_count; i++) {
        if (starts_with(facility->links[i].name, prefix))
            close(facility->links[i].fd);
        else
            facility->links[kept++] = facility->links[i];
    }
    facility->link_count = kept;
    if (!facility->state->traits.has_recorder)
        links_unpin(facility, prefix);
}
