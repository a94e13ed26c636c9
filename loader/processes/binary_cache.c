#include "loader/processes/binary_cache.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "elf/search.h"
#include "names/debug_folders.h"
#include "names/growing.h"
#include "nrm2/writer.h"

#define MOST_OPEN 4096
/* Copying delays the drain, so this bounds both one copy and one sweep's copies. */
#define LARGEST_COPY (8u << 20)
#define COPIES_BYTES (64u << 20)
/* In wrap mode the oldest of the binaries that are kept only for their names give way. */
#define WRAP_COPIES_BYTES (16u << 20)
#define WRAP_MOST_KEPT 64

enum publication {
    UNPUBLISHED,
    LINKED,
    COPIED,
};

struct cached_binary {
    struct binary_cache *cache;
    uint64_t key[2];
    size_t uses;
    uint64_t last_used; /* when a sweep last found the binary in use; 0 if used since */
    uint64_t turn;      /* orders the cache's binaries by their latest use */
    bool was_read, is_kept_for_names, is_lost, has_changed;
    struct file_id id;
    struct file_version version;     /* zero for a binary that is known only from the log */
    struct file_number listed, real; /* the number in the latest mapping, and the uprobes' number */
    uint32_t pid;                    /* of the latest mapping */
    struct binary *binary;           /* NULL while the file is closed */
    struct file_version checked;     /* of that descriptor, when `has_changed` was last set */
    int fd;                          /* the binary's */
    enum publication publication;
    char link[FILE_ID_TEXT_SIZE];
    char path[];
};

struct binary_cache {
    const char *facility_folder;
    int folder; /* of the links; -1 unless the cache publishes */
    struct keymap entries, by_link;
    struct cached_binary *vdso;
    uint64_t turns, copied_bytes;
    size_t open_count, open_limit;
    struct debug_folders debug_folders;
    char changed[PATH_MAX];
};

void binary_cache_unpublish(const char *facility_folder)
{
    remove_folder("%s/" BINARIES_FOLDER, facility_folder);
}

struct binary_cache *binary_cache_new(const char *facility_folder, bool publishes)
{
    struct binary_cache *cache = malloc(sizeof *cache);
    if (!cache)
        return NULL;
    /* The drain may be a thread of the user's program, which needs its descriptors. */
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    *cache = (struct binary_cache){
        facility_folder, -1,
        .open_limit = files.rlim_cur / 4 < MOST_OPEN ? files.rlim_cur / 4 + 1 : MOST_OPEN};
    if (publishes) {
        const char *path = PATH_OF("%s/" BINARIES_FOLDER, facility_folder);
        binary_cache_unpublish(facility_folder);
        mkdir(path, 0700);
        cache->folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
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
    keymap_free(&cache->entries, free_cached);
    keymap_free(&cache->by_link, NULL);
    free_cached(cache->vdso);
    debug_folders_close(&cache->debug_folders);
    close_if_open(cache->folder);
    free(cache);
}

static uint64_t link_key(const struct cached_binary *cached)
{
    return nrm2_checksum(&cached->id, sizeof cached->id);
}

static bool has_version(int fd, const struct cached_binary *cached)
{
    struct file_version version;
    return file_version_of(fd, &version) && file_versions_match(&version, &cached->version);
}

static void withdraw(struct cached_binary *cached)
{
    struct binary_cache *cache = cached->cache;
    if (cached->publication == UNPUBLISHED)
        return;
    cache->copied_bytes -= cached->publication == COPIED ? cached->version.size : 0;
    cached->publication = UNPUBLISHED;
    keymap_remove(&cache->by_link, link_key(cached), 0);
    unlinkat(cache->folder, cached->link, 0);
}

/* A file with the same contents may have the link already, and keeps it until overwritten. */
static void publish(struct cached_binary *cached)
{
    struct binary_cache *cache = cached->cache;
    struct cached_binary *other = keymap_get(&cache->by_link, link_key(cached), 0);
    /* A copy is safer than a link, since the file may yet be overwritten. */
    if (other && other->publication == COPIED) {
        other->last_used = 0;
        return;
    }
    if (cache->folder < 0 || !cached->version.size ||
        (other && other->uses && other->publication == LINKED && has_version(other->fd, other)))
        return;
    if (other)
        withdraw(other);
    const char *target = PATH_OF("/proc/%d/fd/%d", getpid(), cached->fd);
    /* Without the link, the binary's names are looked for at its path. */
    if (keymap_put(&cache->by_link, link_key(cached), 0, cached) &&
        (cached->publication = LINKED) && symlinkat(target, cache->folder, cached->link))
        withdraw(cached);
}

/* The copy gets the original's time, which is part of a fingerprint. */
static void replace_link_by_copy(struct cached_binary *cached)
{
    struct binary_cache *cache = cached->cache;
    struct stat original;
    SCOPED_FD copy = openat(cache->folder, "copy", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (copy < 0)
        return;
    if (!fstat(cached->fd, &original) &&
        sendfile(copy, cached->fd, &(off_t){0}, original.st_size) == original.st_size &&
        !futimens(copy, (struct timespec[]){original.st_atim, original.st_mtim}) &&
        has_version(cached->fd, cached) &&
        !renameat(cache->folder, "copy", cache->folder, cached->link)) {
        cached->publication = COPIED;
        cache->copied_bytes += cached->version.size;
    } else {
        unlinkat(cache->folder, "copy", 0);
    }
}

static bool is_at_its_path(const struct cached_binary *cached)
{
    SCOPED_FD located = open(cached->path, O_PATH | O_CLOEXEC);
    return has_version(located, cached);
}

/* Lets an open file with the same contents have the link, or else tries to leave a copy. */
static void pass_on_link(struct cached_binary *cached)
{
    struct binary_cache *cache = cached->cache;
    if (cached->publication != LINKED)
        return;
    FOR_EACH_VALUE (struct cached_binary, other, &cache->entries) {
        if (other != cached && other->binary && !other->is_kept_for_names &&
            cached_binary_has_id(other, &cached->id) && has_version(other->fd, other)) {
            withdraw(cached);
            publish(other);
            return;
        }
    }
    /* The system's files stay where they are. Any other may yet be rebuilt or unmounted. */
    bool stays = starts_with(cached->path, "/usr/") && is_at_its_path(cached);
    if (!stays && cached->version.size <= LARGEST_COPY &&
        cache->copied_bytes + cached->version.size <= COPIES_BYTES)
        replace_link_by_copy(cached);
}

static void close_cached(struct cached_binary *cached)
{
    if (cached->publication == LINKED)
        withdraw(cached);
    cached->cache->open_count -= cached->binary != NULL;
    binary_close(cached->binary);
    cached->binary = NULL;
}

static void make_room(struct binary_cache *cache)
{
    struct cached_binary *oldest = NULL;
    if (cache->open_count < cache->open_limit)
        return;
    FOR_EACH_VALUE (struct cached_binary, cached, &cache->entries) {
        if (cached->binary && (!oldest || !cached->uses > !oldest->uses ||
                               (!cached->uses == !oldest->uses && cached->turn < oldest->turn)))
            oldest = cached;
    }
    if (oldest) {
        pass_on_link(oldest);
        close_cached(oldest);
    }
}

/* Takes over the descriptor, and keeps it only if the file has the expected ID. */
static bool open_cached(struct cached_binary *cached, int fd)
{
    struct binary *binary = binary_open(fd);
    struct file_id id = binary && !has_version(fd, cached) ? file_id_of(binary) : cached->id;
    if (!binary || !cached_binary_has_id(cached, &id)) {
        binary_close(binary);
        return false;
    }
    make_room(cached->cache);
    cached->cache->open_count++;
    cached->binary = binary;
    cached->fd = fd;
    cached->has_changed = !file_version_of(fd, &cached->checked);
    binary_set_origin(binary, NULL, cached->path);
    if (has_version(fd, cached))
        publish(cached);
    return true;
}

/* `identity` tells the file from others at that path. */
static struct cached_binary *use(struct binary_cache *cache, uint64_t identity, const char *path,
                                 const struct file_id *id, uint32_t pid)
{
    uint64_t path_hash = nrm2_checksum(path, strlen(path));
    struct cached_binary *cached = keymap_get(&cache->entries, identity, path_hash);
    if (!cached) {
        size_t size = sizeof *cached + strlen(path) + 1;
        if (!(cached = table_add(&cache->entries, identity, path_hash, size, &(bool){0})))
            return NULL;
        *cached = (struct cached_binary){cache, {identity, path_hash}, .id = *id};
        memcpy(cached->path, path, strlen(path) + 1);
        file_id_text(id, cached->link);
    }
    cached->uses++;
    cached->pid = pid;
    cached->last_used = 0;
    cached->is_kept_for_names = cached->is_lost = false;
    cached->turn = ++cache->turns;
    return cached;
}

struct cached_binary *binary_cache_add(struct binary_cache *cache, const struct executable *mapping,
                                       int located, const struct binary_facts *facts,
                                       struct file_number real)
{
    struct cached_binary *cached = use(cache, nrm2_checksum(&facts->version, sizeof facts->version),
                                       mapping->path, &facts->id, mapping->pid);
    if (!cached)
        return NULL;
    cached->version = facts->version;
    cached->listed = mapping->file;
    cached->real = real;
    bool is_new = !cached->binary && open_cached(cached, executable_open(located));
    /* The debug file may be under the process's own root. */
    const char *root = PATH_OF("/proc/%d/root", live_thread((pid_t)mapping->pid));
    if (cached->binary)
        binary_set_origin(cached->binary, root, cached->path);
    if (is_new)
        debug_folders_add(&cache->debug_folders, cache->folder, cached->binary, root, cached->path);
    return cached;
}

struct cached_binary *binary_cache_add_traced(struct binary_cache *cache,
                                              const struct traced_mapping *mapping)
{
    struct file_id id =
        file_id_make(mapping->build_id.data, mapping->build_id.size, mapping->fingerprint);
    return use(cache, nrm2_checksum(&id, sizeof id), mapping->path, &id, mapping->pid);
}

struct cached_binary *binary_cache_add_vdso(struct binary_cache *cache)
{
    if (!cache->vdso && (cache->vdso = calloc(1, sizeof *cache->vdso + sizeof "[vdso]"))) {
        *cache->vdso = (struct cached_binary){cache, .is_lost = true, .binary = binary_open_vdso()};
        memcpy(cache->vdso->path, "[vdso]", sizeof "[vdso]");
    }
    if (cache->vdso)
        cache->vdso->uses++;
    return cache->vdso;
}

void cached_binary_bind(struct cached_binary *cached, struct region *region)
{
    region->file = cached;
    region->uses = cached ? &cached->uses : NULL;
    if (cached)
        cached->uses--;
}

struct binary *cached_binary_open(struct cached_binary *cached)
{
    cached->turn = ++cached->cache->turns;
    cached->was_read = true;
    if (cached->binary || cached->is_lost)
        return cached->binary;
    char linked[PATH_MAX], rooted[PATH_MAX + 32];
    snprintf(linked, sizeof linked, "%s/" BINARIES_FOLDER "/%s", cached->cache->facility_folder,
             cached->link);
    snprintf(rooted, sizeof rooted, "/proc/%d/root%s", live_thread((pid_t)cached->pid),
             cached->path);
    cached->is_lost = !open_cached(cached, open_regular_file(NULL, linked)) &&
                      !open_cached(cached, open_regular_file(NULL, rooted)) &&
                      !open_cached(cached, open_regular_file(NULL, cached->path));
    return cached->binary;
}

static bool has_same_build_id(const struct cached_binary *cached)
{
    struct binary *again = binary_open(fcntl(cached->fd, F_DUPFD_CLOEXEC, 3));
    struct file_id id = again ? file_id_of(again) : (struct file_id){0};
    binary_close(again);
    return id.build_id_size && cached_binary_has_id(cached, &id);
}

bool cached_binary_is_intact(struct cached_binary *cached)
{
    struct file_version now;
    if (cached == cached->cache->vdso || !file_version_of(cached->fd, &now))
        return cached == cached->cache->vdso;
    /* A new time alone, as from touch(1), is no change. */
    if (!file_versions_match(&now, &cached->checked)) {
        cached->has_changed = !has_same_build_id(cached);
        cached->checked = now;
    }
    if (cached->has_changed && !*cached->cache->changed)
        snprintf(cached->cache->changed, PATH_MAX, "%s", cached->path);
    return !cached->has_changed;
}

const char *binary_cache_changed(const struct binary_cache *cache)
{
    return *cache->changed ? cache->changed : NULL;
}

const char *cached_binary_path(const struct cached_binary *cached)
{
    return cached->path;
}

bool cached_binary_is(const struct cached_binary *cached, const struct executable *mapping)
{
    return file_numbers_equal(cached->listed, mapping->file) &&
           !strcmp(cached->path, mapping->path);
}

bool cached_binary_has_id(const struct cached_binary *cached, const struct file_id *id)
{
    return !memcmp(&cached->id, id, sizeof *id);
}

/* A binary too large to copy stays open if its descriptor is the only way to its names. */
static void retire(struct cached_binary *cached, struct cache_sweep *sweep)
{
    struct stat file;
    if (cached->binary && cached->real.inode && !fstat(cached->fd, &file) && !file.st_nlink)
        keymap_put(&sweep->deleted, cached->real.device, cached->real.inode, sweep);
    pass_on_link(cached);
    if (cached->publication != LINKED || (sweep->samples_stacks && !cached->was_read) ||
        !has_version(cached->fd, cached) || is_at_its_path(cached))
        close_cached(cached);
    cached->is_kept_for_names = true;
}

static void drop(struct cached_binary *cached)
{
    withdraw(cached);
    close_cached(cached);
    free(keymap_remove(&cached->cache->entries, cached->key[0], cached->key[1]));
}

static int by_last_use(const void *left, const void *right)
{
    const struct cached_binary *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(a->last_used, b->last_used) ?: COMPARE(a->turn, b->turn);
}

void binary_cache_sweep(struct binary_cache *cache, struct cache_sweep *sweep)
{
    struct cached_binary **kept = calloc(cache->entries.count + 1, sizeof(void *));
    size_t count = 0;
    uint64_t most_copied = cache->copied_bytes + LARGEST_COPY;
    FOR_EACH_VALUE (struct cached_binary, cached, &cache->entries) {
        if (cached->uses || !cached->last_used)
            cached->last_used = sweep->now;
        if (cached->uses && cached->real.inode)
            keymap_put(&sweep->used, cached->real.device, cached->real.inode, sweep);
        if (!cached->is_kept_for_names && sweep->now - cached->last_used > BINARY_IDLE_NS &&
            cache->copied_bytes < most_copied)
            retire(cached, sweep);
        if (cached->is_kept_for_names && kept)
            kept[count++] = cached;
    }
    if (count && sweep->wraps &&
        (count > WRAP_MOST_KEPT || cache->copied_bytes > WRAP_COPIES_BYTES))
        qsort(kept, count, sizeof(void *), by_last_use);
    size_t published = 0;
    for (size_t i = 0; i < count; i++)
        published += kept[i]->publication != UNPUBLISHED;
    for (size_t i = 0; i < count; i++) {
        bool crowded = published > WRAP_MOST_KEPT || cache->copied_bytes > WRAP_COPIES_BYTES;
        if (kept[i]->publication != UNPUBLISHED && kept[i]->last_used >= sweep->needed_from &&
            !(sweep->wraps && crowded))
            continue;
        published -= kept[i]->publication != UNPUBLISHED;
        drop(kept[i]);
    }
    free(kept);
}
