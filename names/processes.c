#include "names/processes.h"

#include <stdlib.h>
#include <string.h>

#include "names/growing.h"
#include "nrm2/format.h"

/* An exiting process is still sampled, so it is kept for this many further exits. */
#define REMEMBERED_EXITS 1024

static struct process *find(const struct processes *processes, uint32_t pid)
{
    return keymap_get(&processes->by_pid, pid, 0);
}

static struct process *find_or_add(struct processes *processes, uint32_t pid)
{
    struct process *process =
        table_need(&processes->by_pid, pid, 0, sizeof *process, &processes->failed);
    if (process) {
        process->pid = pid;
        process->now.until = UINT64_MAX;
    }
    return process;
}

static void replace(struct shared_map **map, struct shared_map *with)
{
    shared_map_copy(with);
    shared_map_free(*map);
    *map = with;
}

static void release_space(struct address_space *space)
{
    replace(&space->regions, NULL);
    replace(&space->sites, NULL);
}

static void free_process(void *value)
{
    struct process *process = value;
    release_space(&process->now);
    shared_map_free(process->regions_before_exec);
    for (size_t i = 0; i < process->history_count; i++)
        release_space(&process->history[i]);
    free(process->history);
    free(process);
}

static void start_aging(struct processes *processes, struct process *process)
{
    if (process->is_aging)
        return;
    process->is_aging = true;
    process->next_aging = processes->aging;
    processes->aging = process;
}

/* Moves a copy of the present address space into the history, before some of it is replaced. */
static void remember(struct processes *processes, struct process *process, uint64_t time)
{
    struct address_space *now = &process->now;
    if (!processes->keeps_history || time <= now->from || !(now->regions || now->sites) ||
        !array_extend(&process->history, &process->history_room, process->history_count,
                      sizeof *process->history, &processes->failed))
        return;
    process->history[process->history_count++] =
        (struct address_space){shared_map_copy(now->regions), shared_map_copy(now->sites),
                               now->from, time, now->program_start};
    now->from = time;
    start_aging(processes, process);
}

static bool put_region(struct shared_map **regions, struct region region)
{
    if (region.start == region.end)
        return true;
    struct region *room = shared_map_put(regions, region.end - 1, sizeof region, region.uses);
    if (room)
        *room = region;
    return room;
}

/* Unmapping is not traced: a mapping ends where a later mapping takes its addresses. */
void processes_map(struct processes *processes, uint32_t pid, uint64_t time, struct region added)
{
    struct process *process = added.start < added.end ? find_or_add(processes, pid) : NULL;
    if (!process)
        return;
    struct shared_map **regions = &process->now.regions;
    const struct region *first = shared_map_from(*regions, added.start);
    const struct region *last = region_at(*regions, added.end - 1);
    struct region before = {0}, after = {0};
    if (first && first->start <= added.start) {
        if (first == last && first->file == added.file &&
            (!added.file || first->offset - first->start == added.offset - added.start))
            return;
        before = *first;
        before.end = added.start;
    }
    if (last) {
        after = *last;
        after.offset += added.end - last->start;
        after.start = added.end;
    }
    if (first && first->start < added.end)
        remember(processes, process, time);
    processes->changes++;
    processes->failed |= !shared_map_remove(regions, added.start, added.end - 1) ||
                         !put_region(regions, before) || !put_region(regions, added) ||
                         !put_region(regions, after);
}

/* A mapping waits for its file hook, which is `file`, or NULL if something else came first. */
static void finish_mapping(struct processes *processes, const struct nrm2_hook *file)
{
    struct traced_mapping *mapping = &processes->pending;
    if (!mapping->path)
        return;
    if (file) {
        mapping->has_file_hook = true;
        mapping->region.offset = file->values[1];
        mapping->build_id = file->buffer_count ? file->buffers[0] : (struct nrm2_buffer){0};
        if (!mapping->build_id.size && file->value_count > 2)
            mapping->fingerprint = file->values[2];
    }
    processes->find_file(processes->context, mapping);
    processes_map(processes, mapping->pid, mapping->time, mapping->region);
    free(mapping->path);
    mapping->path = NULL;
}

static void begin_mapping(struct processes *processes, const struct nrm2_hook *hook)
{
    struct nrm2_buffer path = hook->buffer_count ? hook->buffers[0] : (struct nrm2_buffer){"", 0};
    uint64_t start = hook->values[4], end = start + hook->values[1];
    if (start >= end)
        return;
    processes->pending =
        (struct traced_mapping){hook->values[0], hook->time, strndup(path.data, path.size),
                                .region = {.start = start, .end = end}};
    processes->failed |= !processes->pending.path;
    processes->changes++;
}

static void add_site(struct processes *processes, const struct nrm2_hook *hook)
{
    struct process *process = find_or_add(processes, hook->pid);
    if (!process)
        return;
    struct nrm2_buffer name = hook->buffers[0];
    struct nrm2_buffer file =
        hook->buffer_count > 1 ? hook->buffers[1] : (struct nrm2_buffer){"", 0};
    struct traced_site added = {
        .number = nrm2_site(hook->values[0]), hook->values[1], name.size, file.size};
    /* A new process of this ID has announced its site ahead of its birth. */
    if (process->ended) {
        remember(processes, process, hook->time);
        replace(&process->now.sites, NULL);
        process->ended = 0;
    }
    /* The child of a fork announces the sites that it has inherited again. */
    const struct traced_site *known = site_numbered(process->now.sites, added.number);
    if (known && known->line == added.line && known->name_size == name.size &&
        known->file_size == file.size && !memcmp(known->text, name.data, name.size) &&
        !memcmp(traced_site_file(known), file.data, file.size))
        return;
    if (known)
        remember(processes, process, hook->time);
    struct traced_site *site = shared_map_put(&process->now.sites, added.number,
                                              sizeof added + name.size + file.size + 2, NULL);
    processes->failed |= !site;
    if (!site)
        return;
    *site = added;
    memcpy((char *)mempcpy(site->text, name.data, name.size) + 1, file.data, file.size);
}

static void take_fork(struct processes *processes, uint32_t pid, uint32_t creator, uint64_t time)
{
    struct process *child = pid != creator ? find_or_add(processes, pid) : NULL;
    if (!child)
        return;
    const struct process *parent = creator ? find(processes, creator) : NULL;
    remember(processes, child, time);
    replace(&child->now.regions, parent ? parent->now.regions : NULL);
    replace(&child->regions_before_exec, NULL);
    /* A site is dated back a little, so a child's site can precede the child's birth. */
    if (child->ended || !child->now.sites)
        replace(&child->now.sites, parent ? parent->now.sites : NULL);
    child->parent = creator;
    child->born = child->now.program_start = time;
    child->ended = 0;
    child->has_called_exec = false;
    processes->changes++;
}

static void take_exec(struct processes *processes, uint32_t pid, uint64_t time)
{
    struct process *process = find_or_add(processes, pid);
    if (!process)
        return;
    remember(processes, process, time);
    if (!processes->keeps_history)
        replace(&process->regions_before_exec, process->now.regions);
    replace(&process->now.regions, NULL);
    /* The sites under PID 0 belong to all processes. */
    if (pid)
        replace(&process->now.sites, NULL);
    process->now.program_start = time;
    process->has_called_exec = true;
    process->ended = 0;
    processes->changes++;
}

static void take_exit(struct processes *processes, uint32_t pid, uint64_t time)
{
    struct process *process = pid ? find(processes, pid) : NULL;
    if (!process)
        return;
    process->ended = time ?: 1;
    start_aging(processes, process);
    if (!processes->keeps_history && ++processes->exits % REMEMBERED_EXITS == 0) {
        processes_forget(processes, processes->forgotten_next);
        processes->forgotten_next = time;
    }
}

void processes_note(struct processes *processes, const struct nrm2_hook *hook)
{
    const uint64_t *values = hook->values;
    if (!hook->value_count)
        return;
    switch (hook->minor) {
    case NRM2_MTE_MAPPING:
        finish_mapping(processes, NULL);
        if (processes->find_file && hook->value_count >= 5)
            begin_mapping(processes, hook);
        break;
    case NRM2_MTE_MAPPING_FILE:
        if (hook->value_count >= 2 && values[0] == processes->pending.region.start)
            finish_mapping(processes, hook);
        break;
    case NRM2_MTE_SITE:
        if (hook->value_count >= 2 && hook->buffer_count)
            add_site(processes, hook);
        break;
    case NRM2_MTE_TASK:
        if (hook->value_count < 3 || values[2] & NRM2_TASK_THREAD)
            break;
        finish_mapping(processes, NULL);
        take_fork(processes, values[0], values[1], hook->time);
        break;
    case NRM2_MTE_EXEC:
        finish_mapping(processes, NULL);
        take_exec(processes, values[0], hook->time);
        break;
    case NRM2_MTE_EXIT | NRM2_MINOR_EXIT:
        take_exit(processes, values[0], hook->time);
        break;
    default:
        break;
    }
}

const struct process *processes_find(struct processes *processes, uint32_t pid)
{
    finish_mapping(processes, NULL);
    return find(processes, pid);
}

const struct address_space *processes_at(struct processes *processes, uint32_t pid, uint64_t time)
{
    static const struct address_space nothing = {.until = UINT64_MAX};
    const struct process *process = processes_find(processes, pid);
    if (!process || !process->history_count || time >= process->now.from)
        return process ? &process->now : &nothing;
    size_t low = 0;
    for (size_t high = process->history_count - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (process->history[middle].until <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return &process->history[low];
}

void processes_forget(struct processes *processes, uint64_t time)
{
    for (struct process **link = &processes->aging, *process; (process = *link);) {
        size_t old = 0;
        while (old < process->history_count && process->history[old].until < time)
            release_space(&process->history[old++]);
        process->history_count -= old;
        if (old)
            memmove(process->history, process->history + old,
                    process->history_count * sizeof *process->history);
        bool is_gone = process->ended && process->ended < time;
        process->is_aging = !is_gone && (process->ended || process->history_count);
        if (process->is_aging)
            link = &process->next_aging;
        else
            *link = process->next_aging;
        if (is_gone)
            free_process(keymap_remove(&processes->by_pid, process->pid, 0));
    }
}

void processes_free(struct processes *processes)
{
    keymap_free(&processes->by_pid, free_process);
    free(processes->pending.path);
    processes->pending.path = NULL;
    processes->aging = NULL;
}
