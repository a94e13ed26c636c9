#include "loader/processes/mapping_history.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/common/procfs.h"
#include "loader/metadata/mte.h"
#include "names/file_id.h"

struct file {
    char *path;
    struct file_id id;
    struct binary *binary;
    bool used; /* since the log was last rewritten */
};

/* A mapping; or a fork or an exec, which covers every address and has no path. */
struct layer {
    uint64_t time, start, size, offset;
    uint32_t parent; /* of a fork */
    struct file file;
};

struct space {
    uint32_t pid;
    size_t count;
    struct layer *layers; /* oldest first */
};

static int compare_spaces(const void *left, const void *right)
{
    const struct space *a = left, *b = right;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static int compare_files(const void *left, const void *right)
{
    const struct file *a = left, *b = right;
    int order = memcmp(&a->id, &b->id, sizeof a->id);
    return order ? order : strcmp(a->path, b->path);
}

static struct space *find_space(void *const *tree, uint32_t pid)
{
    struct space **found = tfind(&(struct space){.pid = pid}, tree, compare_spaces);
    return found ? *found : NULL;
}

static void free_space(void *node)
{
    struct space *space = node;
    for (size_t i = 0; i < space->count; i++)
        free(space->layers[i].file.path);
    free(space->layers);
    free(space);
}

static void free_file(void *node)
{
    struct file *file = node;
    binary_close(file->binary);
    free(file->path);
    free(file);
}

/* Returns a layer over every address, or NULL without memory. */
static struct layer *add_layer(struct places *places, const struct record *record)
{
    struct space *space = find_space(&places->processes, record->ids >> 32);
    if (!space && (space = calloc(1, sizeof *space))) {
        space->pid = record->ids >> 32;
        if (!tsearch(space, &places->processes, compare_spaces)) {
            free(space);
            return NULL;
        }
    }
    struct layer *layers =
        space ? reallocarray(space->layers, space->count + 1, sizeof *layers) : NULL;
    if (!layers)
        return NULL;
    space->layers = layers;
    layers[space->count] = (struct layer){.time = record->time, .size = UINT64_MAX};
    return &layers[space->count++];
}

/* Each payload is a count of values, the values of nrm2/format.h, a length and the bytes. */
static void describe_mapping(struct layer *layer, const uint64_t *mapping, const uint64_t *file)
{
    layer->size = mapping[2];
    layer->start = mapping[5];
    layer->offset = file[2];
    layer->file.path = strndup((const char *)(mapping + 7), mapping[6]);
    const uint64_t *id = file + 1 + file[0];
    layer->file.id = file_id_make(id + 1, id[0], file[0] > 2 ? file[3] : 0);
}

static void follow(struct places *places, const struct record *record, const struct record *next)
{
    bool mapping = record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_MAPPING) && next &&
                   record_is(next, NRM2_MAJOR_MTE, NRM2_MTE_MAPPING_FILE);
    bool fork = record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_TASK) && !record->payload[2];
    struct layer *layer = mapping || fork || record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_EXEC)
                              ? add_layer(places, record)
                              : NULL;
    if (layer && mapping)
        describe_mapping(layer, record->payload, next->payload);
    if (layer && fork)
        layer->parent = record->payload[1];
}

static void keep_if_used(const void *node, VISIT visit, void *kept)
{
    struct file *file = *(struct file *const *)node;
    if (visit != endorder && visit != leaf)
        return;
    if (file->used && tsearch(file, kept, compare_files))
        file->used = false;
    else
        free_file(file);
}

static void leave_file(void *file)
{
    (void)file;
}

/* Or a recorder that is left running would hold every binary that it has ever met. */
static void close_idle_files(struct places *places)
{
    void *kept = NULL;
    twalk_r(places->files, keep_if_used, &kept);
    tdestroy(places->files, leave_file);
    places->files = kept;
}

bool places_update(struct places *places, const struct facility *facility)
{
    /* Starting again with the log bounds the memory. Hooks in the lanes may need the old one. */
    if (places->rewrites != facility->state->mte_rewrites) {
        close_idle_files(places);
        tdestroy(places->earlier, free_space);
        *places = (struct places){.earlier = places->processes,
                                  .rewrites = facility->state->mte_rewrites,
                                  .files = places->files};
    }
    places->folder = facility->folder;
    struct records records;
    int64_t size = mte_read(facility, places->read, &records);
    if (size < 0 || !records.size)
        return false;
    places->read = size;
    FOR_EACH_RECORD (record, &records)
        follow(places, record, records_next(&records, record));
    records_free(&records);
    return true;
}

/* Narrows the times in `place` to those between two changes of the process. */
static const struct layer *find_layer(void *const *tree, uint32_t pid, uint64_t address,
                                      uint64_t time, struct place *place)
{
    const struct space *space = find_space(tree, pid);
    for (size_t i = space ? space->count : 0; i-- > 0;) {
        const struct layer *layer = &space->layers[i];
        if (layer->time > time) {
            place->until = layer->time < place->until ? layer->time : place->until;
            continue;
        }
        place->from = layer->time > place->from ? layer->time : place->from;
        if (address - layer->start < layer->size)
            return layer;
    }
    return NULL;
}

static const struct layer *find_mapping(void *const *tree, uint32_t pid, uint64_t address,
                                        uint64_t time, struct place *place)
{
    const struct layer *layer = find_layer(tree, pid, address, time, place);
    while (layer && layer->parent && layer->time)
        layer = find_layer(tree, layer->parent, address, layer->time - 1, &(struct place){0});
    return layer && layer->file.path ? layer : NULL;
}

static struct binary *binary_of(struct places *places, uint32_t pid, const struct file *mapped)
{
    struct file **known = tfind(mapped, &places->files, compare_files);
    if (known) {
        (*known)->used = true;
        return (*known)->binary;
    }
    struct file *file = *mapped->path == '/' ? malloc(sizeof *file) : NULL;
    if (!file)
        return NULL;
    *file = *mapped;
    file->used = true;
    file->path = strdup(mapped->path);
    if (!file->path || !tsearch(file, &places->files, compare_files)) {
        free_file(file);
        return NULL;
    }
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "/proc/%d/root%s", live_thread((pid_t)pid), file->path);
    file->binary = file_id_open_cached(&file->id, places->folder)
                       ?: file_id_open(&file->id, path) ?: file_id_open(&file->id, file->path);
    return file->binary;
}

struct place places_find(struct places *places, uint32_t pid, uint64_t address, uint64_t time)
{
    struct place place = {.until = UINT64_MAX};
    const struct layer *layer = find_mapping(&places->processes, pid, address, time, &place);
    if (!layer)
        layer = find_mapping(&places->earlier, pid, address, time, &place);
    if (layer) {
        place.binary = binary_of(places, pid, &layer->file);
        place.path = layer->file.path;
        place.offset = address - layer->start + layer->offset;
    }
    return place;
}

void places_free(struct places *places)
{
    tdestroy(places->processes, free_space);
    tdestroy(places->earlier, free_space);
    tdestroy(places->files, free_file);
    *places = (struct places){0};
}
