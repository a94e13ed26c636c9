#include "loader/processes/binary_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "elf/search.h"
#include "names/debug_folders.h"

#define MOST_OPEN 4096
#define LINK_TARGET_MAX 48

struct held {
    struct file_version version;
    struct holdings *holdings;
    struct binary *binary;
    unsigned references; /* being open counts as one */
    bool has_process;    /* held_set_process() has been called */
    uint64_t used;
    int fd; /* the binary's */
    char link[FILE_ID_TEXT_SIZE];
    char path[]; /* emptied once the file is known to be gone */
};

struct holdings {
    void *tree;
    struct held *vdso;
    uint64_t uses;
    size_t open_count, open_limit;
    struct held *open[MOST_OPEN];
    int folder;
    struct debug_folders debug_folders;
};

static int compare(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct held, holdings));
}

static int open_folder(const char *facility_folder, char *path)
{
    snprintf(path, PATH_MAX, "%s/" HELD_FOLDER, facility_folder);
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void holdings_unpublish(const char *facility_folder)
{
    char path[PATH_MAX];
    int fd = open_folder(facility_folder, path);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(fd, entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
}

struct holdings *holdings_new(const char *facility_folder)
{
    struct holdings *holdings = calloc(1, sizeof *holdings);
    if (!holdings)
        return NULL;
    /* The drain may be a thread of somebody's program, whose descriptors it must not use up. */
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    holdings->open_limit = files.rlim_cur / 4 < MOST_OPEN ? files.rlim_cur / 4 + 1 : MOST_OPEN;
    char path[PATH_MAX];
    holdings_unpublish(facility_folder);
    snprintf(path, sizeof path, "%s/" HELD_FOLDER, facility_folder);
    mkdir(path, 0700);
    holdings->folder = open_folder(facility_folder, path);
    return holdings;
}

static void free_held(void *held)
{
    if (held)
        binary_close(((struct held *)held)->binary);
    free(held);
}

void holdings_free(struct holdings *holdings)
{
    if (!holdings)
        return;
    tdestroy(holdings->tree, free_held);
    free_held(holdings->vdso);
    debug_folders_close(&holdings->debug_folders);
    close(holdings->folder);
    free(holdings);
}

void held_retain(struct held *held)
{
    if (held)
        held->references++;
}

void held_release(struct held *held)
{
    if (held && !--held->references) {
        tdelete(held, &held->holdings->tree, compare);
        free_held(held);
    }
}

static char *link_target(const struct held *held, char target[LINK_TARGET_MAX])
{
    snprintf(target, LINK_TARGET_MAX, "/proc/%d/fd/%d", getpid(), held->fd);
    return target;
}

/* A copy may have the link already. That serves as well, unless it has been overwritten since. */
static void publish(const struct held *held)
{
    int folder = held->holdings->folder, linked = openat(folder, held->link, O_PATH | O_CLOEXEC);
    struct held key;
    bool served = linked >= 0 && file_version_of(linked, &key.version) &&
                  tfind(&key, &held->holdings->tree, compare);
    if (linked >= 0)
        close(linked);
    if (served)
        return;
    unlinkat(folder, held->link, 0);
    /* Without the link, its names are looked for at its path. */
    if (symlinkat(link_target(held, (char[LINK_TARGET_MAX]){0}), folder, held->link))
        errno = 0;
}

static void withdraw(const struct held *held)
{
    char target[LINK_TARGET_MAX] = "";
    if (readlinkat(held->holdings->folder, held->link, target, sizeof target - 1) > 0 &&
        !strcmp(target, link_target(held, (char[LINK_TARGET_MAX]){0})))
        unlinkat(held->holdings->folder, held->link, 0);
}

/* Returns a free place among the open files, if need be that of the one longest unused. */
static struct held **make_room(struct holdings *holdings)
{
    if (holdings->open_count < holdings->open_limit)
        return &holdings->open[holdings->open_count++];
    struct held **oldest = holdings->open;
    for (struct held **at = oldest; at < holdings->open + holdings->open_count; at++)
        oldest = (*at)->used < (*oldest)->used ? at : oldest;
    withdraw(*oldest);
    binary_close((*oldest)->binary);
    (*oldest)->binary = NULL;
    held_release(*oldest);
    return oldest;
}

static void open_held(struct held *held, int located)
{
    held->fd = executable_open(located);
    held->binary = binary_open(held->fd);
    if (!held->binary)
        return;
    binary_set_origin(held->binary, NULL, held->path);
    held->references++;
    *make_room(held->holdings) = held;
    publish(held);
}

struct held *held_file(struct holdings *holdings, int located, const struct binary_facts *facts,
                       const char *path)
{
    struct held key = {facts->version, .holdings = holdings};
    struct held **found = tfind(&key, &holdings->tree, compare), *held = found ? *found : NULL;
    if (!held) {
        held = malloc(sizeof *held + strlen(path) + 1);
        if (held) {
            *held = key;
            memcpy(held->path, path, strlen(path) + 1);
        }
        if (!held || !tsearch(held, &holdings->tree, compare)) {
            free(held);
            return NULL;
        }
        file_id_text(&facts->id, held->link);
    }
    held->references++;
    held->used = ++holdings->uses;
    if (!held->binary)
        open_held(held, located);
    return held;
}

void held_set_process(struct held *held, uint32_t pid)
{
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", live_thread((pid_t)pid));
    if (!held->binary)
        return;
    binary_set_origin(held->binary, root, held->path);
    if (!held->has_process)
        debug_folders_add(&held->holdings->debug_folders, held->holdings->folder, held->binary,
                          root, held->path);
    held->has_process = true;
}

struct held *held_vdso(struct holdings *holdings)
{
    if (!holdings->vdso && (holdings->vdso = calloc(1, sizeof(struct held) + 1)))
        *holdings->vdso =
            (struct held){.holdings = holdings, .binary = binary_open_vdso(), .references = 1};
    held_retain(holdings->vdso);
    return holdings->vdso;
}

struct binary *held_binary(struct held *held)
{
    held->used = ++held->holdings->uses;
    if (!held->binary && *held->path) {
        struct file_version version;
        int located = open(held->path, O_PATH | O_CLOEXEC);
        if (file_version_of(located, &version) && file_versions_match(&version, &held->version))
            open_held(held, located);
        if (located >= 0)
            close(located);
        if (!held->binary)
            *held->path = 0;
    }
    return held->binary;
}
