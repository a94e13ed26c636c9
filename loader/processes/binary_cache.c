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

struct cached_binary {
    struct file_version version;
    struct binary_cache *cache;
    struct binary *binary;
    unsigned references; /* being open counts as one */
    bool has_process;    /* cached_binary_set_process() has been called */
    uint64_t used;
    int fd; /* the binary's */
    char link[FILE_ID_TEXT_SIZE];
    char path[]; /* emptied once the file is known to be gone */
};

struct binary_cache {
    void *tree;
    struct cached_binary *vdso;
    uint64_t uses;
    size_t open_count, open_limit;
    struct cached_binary *open[MOST_OPEN];
    int folder;
    struct debug_folders debug_folders;
};

static int compare(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct cached_binary, cache));
}

static int open_folder(const char *facility_folder, char *path)
{
    snprintf(path, PATH_MAX, "%s/" BINARIES_FOLDER, facility_folder);
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void binary_cache_unpublish(const char *facility_folder)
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

struct binary_cache *binary_cache_new(const char *facility_folder)
{
    struct binary_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    /* The drain may be a thread of somebody's program, whose descriptors it must not use up. */
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    cache->open_limit = files.rlim_cur / 4 < MOST_OPEN ? files.rlim_cur / 4 + 1 : MOST_OPEN;
    char path[PATH_MAX];
    binary_cache_unpublish(facility_folder);
    snprintf(path, sizeof path, "%s/" BINARIES_FOLDER, facility_folder);
    mkdir(path, 0700);
    cache->folder = open_folder(facility_folder, path);
    return cache;
}

static void free_cached(void *cached)
{
    if (cached)
        binary_close(((struct cached_binary *)cached)->binary);
    free(cached);
}

void binary_cache_free(struct binary_cache *cache)
{
    if (!cache)
        return;
    tdestroy(cache->tree, free_cached);
    free_cached(cache->vdso);
    debug_folders_close(&cache->debug_folders);
    close(cache->folder);
    free(cache);
}

void cached_binary_retain(struct cached_binary *cached)
{
    if (cached)
        cached->references++;
}

void cached_binary_release(struct cached_binary *cached)
{
    if (cached && !--cached->references) {
        tdelete(cached, &cached->cache->tree, compare);
        free_cached(cached);
    }
}

static char *link_target(const struct cached_binary *cached, char target[LINK_TARGET_MAX])
{
    snprintf(target, LINK_TARGET_MAX, "/proc/%d/fd/%d", getpid(), cached->fd);
    return target;
}

/* A copy may have the link already. That serves as well, unless it has been overwritten since. */
static void publish(const struct cached_binary *cached)
{
    int folder = cached->cache->folder, linked = openat(folder, cached->link, O_PATH | O_CLOEXEC);
    struct cached_binary key;
    bool served = linked >= 0 && file_version_of(linked, &key.version) &&
                  tfind(&key, &cached->cache->tree, compare);
    if (linked >= 0)
        close(linked);
    if (served)
        return;
    unlinkat(folder, cached->link, 0);
    /* Without the link, its names are looked for at its path. */
    if (symlinkat(link_target(cached, (char[LINK_TARGET_MAX]){0}), folder, cached->link))
        errno = 0;
}

static void withdraw(const struct cached_binary *cached)
{
    char target[LINK_TARGET_MAX] = "";
    if (readlinkat(cached->cache->folder, cached->link, target, sizeof target - 1) > 0 &&
        !strcmp(target, link_target(cached, (char[LINK_TARGET_MAX]){0})))
        unlinkat(cached->cache->folder, cached->link, 0);
}

/* Returns a free place among the open files, if need be that of the one longest unused. */
static struct cached_binary **make_room(struct binary_cache *cache)
{
    if (cache->open_count < cache->open_limit)
        return &cache->open[cache->open_count++];
    struct cached_binary **oldest = cache->open;
    for (struct cached_binary **at = oldest; at < cache->open + cache->open_count; at++)
        oldest = (*at)->used < (*oldest)->used ? at : oldest;
    withdraw(*oldest);
    binary_close((*oldest)->binary);
    (*oldest)->binary = NULL;
    cached_binary_release(*oldest);
    return oldest;
}

static void open_cached(struct cached_binary *cached, int located)
{
    cached->fd = executable_open(located);
    cached->binary = binary_open(cached->fd);
    if (!cached->binary)
        return;
    binary_set_origin(cached->binary, NULL, cached->path);
    cached->references++;
    *make_room(cached->cache) = cached;
    publish(cached);
}

struct cached_binary *binary_cache_add(struct binary_cache *cache, int located,
                                       const struct binary_facts *facts, const char *path)
{
    struct cached_binary key = {facts->version, .cache = cache};
    struct cached_binary **found = tfind(&key, &cache->tree, compare),
                         *cached = found ? *found : NULL;
    if (!cached) {
        cached = malloc(sizeof *cached + strlen(path) + 1);
        if (cached) {
            *cached = key;
            memcpy(cached->path, path, strlen(path) + 1);
        }
        if (!cached || !tsearch(cached, &cache->tree, compare)) {
            free(cached);
            return NULL;
        }
        file_id_text(&facts->id, cached->link);
    }
    cached->references++;
    cached->used = ++cache->uses;
    if (!cached->binary)
        open_cached(cached, located);
    return cached;
}

void cached_binary_set_process(struct cached_binary *cached, uint32_t pid)
{
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", live_thread((pid_t)pid));
    if (!cached->binary)
        return;
    binary_set_origin(cached->binary, root, cached->path);
    if (!cached->has_process)
        debug_folders_add(&cached->cache->debug_folders, cached->cache->folder, cached->binary,
                          root, cached->path);
    cached->has_process = true;
}

struct cached_binary *binary_cache_add_vdso(struct binary_cache *cache)
{
    if (!cache->vdso && (cache->vdso = calloc(1, sizeof(struct cached_binary) + 1)))
        *cache->vdso =
            (struct cached_binary){.cache = cache, .binary = binary_open_vdso(), .references = 1};
    cached_binary_retain(cache->vdso);
    return cache->vdso;
}

struct binary *cached_binary_open(struct cached_binary *cached)
{
    cached->used = ++cached->cache->uses;
    if (!cached->binary && *cached->path) {
        struct file_version version;
        int located = open(cached->path, O_PATH | O_CLOEXEC);
        if (file_version_of(located, &version) && file_versions_match(&version, &cached->version))
            open_cached(cached, located);
        if (located >= 0)
            close(located);
        if (!cached->binary)
            *cached->path = 0;
    }
    return cached->binary;
}
