/* What each process has mapped, as the MTE hooks tell it. */
#include <stdlib.h>
#include <string.h>

#include "names/addresses.h"
#include "names/internal.h"

#define DELETED " (deleted)"
#define UPROBES_MODULE "[uprobes]"

static void release(struct process *process)
{
    shared_map_free(process->regions);
    shared_map_free(process->former);
    process->regions = process->former = NULL;
}

void names_free_processes(struct names *names)
{
    size_t at = 0;
    for (struct process *process; (process = keymap_next(&names->processes, &at));)
        release(process);
    keymap_free(&names->processes, NULL);
    memset(names->exits, 0, sizeof names->exits);
}

static struct process *find_process(const struct names *names, uint32_t pid)
{
    return keymap_get(&names->processes, 0, pid);
}

static struct process *need_process(struct names *names, uint32_t pid)
{
    struct process *process = find_process(names, pid);
    if (!process && (process = names_allocate(names, sizeof *process)) &&
        !keymap_put(&names->processes, 0, pid, process)) {
        names->failed = true;
        return NULL;
    }
    return process;
}

static const struct region *region_in(const struct shared_map *regions, uint64_t address)
{
    const struct region *region = shared_map_from(regions, address);
    return region && region->start <= address ? region : NULL;
}

static bool put_region(struct shared_map **regions, struct region region)
{
    return region.start == region.end ||
           shared_map_put(regions, region.end - 1, &region, sizeof region);
}

/* Unmapping is not traced: a mapping ends where a later one takes its place. */
static bool insert(struct shared_map **regions, struct region added)
{
    const struct region *below = region_in(*regions, added.start);
    const struct region *above = region_in(*regions, added.end - 1);
    struct region before = {0}, after = {0};
    if (below)
        before = (struct region){below->start, added.start, below->offset, below->image};
    if (above)
        after = (struct region){added.end, above->end, above->offset + added.end - above->start,
                                above->image};
    return shared_map_remove(regions, added.start, added.end - 1) && put_region(regions, before) &&
           put_region(regions, added) && put_region(regions, after);
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

struct image *names_mapped_image(struct names *names, const char *path, uint64_t address,
                                 struct nrm2_buffer build_id, uint64_t fingerprint)
{
    if (!strcmp(path, "[vdso]"))
        return names_image(names, IMAGE_VDSO, address >> 32 ? 0 : 32, path,
                           (struct nrm2_buffer){0});
    /* The kernel's pages on which a probed instruction runs, or from which a probe is called. */
    if (starts_with(path, "[uprobes"))
        return names_image(names, IMAGE_NONE, 0, UPROBES_MODULE, (struct nrm2_buffer){0});
    bool is_binary = build_id.size || fingerprint > NRM2_FINGERPRINT_UNKNOWN;
    if (!is_binary &&
        (!*path || *path == '[' || starts_with(path, "//anon") || starts_with(path, "/memfd:") ||
         starts_with(path, "/dev/zero") || starts_with(path, "/anon_hugepage")))
        return NULL;
    size_t length = strlen(path);
    if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
        path = names_text(names, path, length - strlen(DELETED));
    return names_image(names, IMAGE_FILE, fingerprint, path, build_id);
}

/* `file` is the mapping's NRM2_MTE_MAPPING_FILE, which Performance Inspector's traces lack. */
static void settle(struct names *names, const struct nrm2_hook *file)
{
    struct pending_mapping mapping = names->pending;
    if (!mapping.path)
        return;
    names->pending.path = NULL;
    struct nrm2_buffer id = file && file->buffer_count ? file->buffers[0] : (struct nrm2_buffer){0};
    uint64_t fingerprint = file && !id.size && file->value_count > 2 ? file->values[2] : 0;
    struct image *image = names_mapped_image(names, mapping.path, mapping.start, id, fingerprint);
    if (image) {
        image->had_no_id |= file && !id.size;
        image->first_time = image->first_time ?: mapping.time;
    }
    struct process *process = need_process(names, mapping.pid);
    struct region region = {mapping.start, mapping.end, file ? file->values[1] : 0, image};
    names->failed |= !process || !insert(&process->regions, region);
}

static void note_mapping(struct names *names, const struct nrm2_hook *hook)
{
    if (hook->value_count < 5)
        return;
    uint64_t start = hook->values[4], end = start + hook->values[1];
    struct nrm2_buffer path = hook->buffer_count ? hook->buffers[0] : (struct nrm2_buffer){"", 0};
    if (start < end && !is_kernel_address(start))
        names->pending = (struct pending_mapping){names_text(names, path.data, path.size),
                                                  hook->values[0], start, end, hook->time};
}

static void begin_process(struct names *names, uint32_t pid, uint32_t creator, uint64_t time)
{
    struct process *process = need_process(names, pid), *parent = find_process(names, creator);
    if (!process || process == parent)
        return;
    release(process);
    *process =
        (struct process){.regions = parent ? shared_map_copy(parent->regions) : NULL, .born = time};
}

/* A process is still sampled on its way out, so its mappings go only some exits later. */
static void end_process(struct names *names, struct process *process)
{
    struct process **oldest = &names->exits[names->exit_count++ % REMEMBERED_EXITS];
    if (*oldest && (*oldest)->exited)
        release(*oldest);
    process->exited = true;
    *oldest = process;
}

void translator_note(struct translator *translator, const struct nrm2_hook *hook)
{
    struct names *names = names_of(translator);
    if (names->options.off || !hook->value_count)
        return;
    struct process *process;
    switch (hook->minor) {
    case NRM2_MTE_MAPPING:
        settle(names, NULL);
        note_mapping(names, hook);
        break;
    case NRM2_MTE_MAPPING_FILE:
        if (hook->value_count >= 2 && hook->values[0] == names->pending.start)
            settle(names, hook);
        break;
    case NRM2_MTE_TASK:
        if (hook->value_count < 3 || hook->values[2] & NRM2_TASK_THREAD)
            return;
        settle(names, NULL);
        begin_process(names, hook->values[0], hook->values[1], hook->time);
        break;
    case NRM2_MTE_EXEC:
        settle(names, NULL);
        if ((process = find_process(names, hook->values[0]))) {
            shared_map_free(process->former);
            process->former = process->regions;
            process->regions = NULL;
        }
        break;
    case NRM2_MTE_EXIT | NRM2_MINOR_EXIT:
        if ((process = find_process(names, hook->values[0])))
            end_process(names, process);
        return;
    default:
        return;
    }
    translator->epoch += 1ull << 32;
}

const struct region *names_region(struct names *names, uint32_t pid, uint64_t address)
{
    settle(names, NULL);
    const struct process *process = find_process(names, pid);
    return process ? region_in(process->regions, address) : NULL;
}

/* A pin goes before the trace's own mapping, and an imported mapping after it. */
static const struct region *choose_region(struct names *names, uint32_t pid, uint64_t address)
{
    const struct region *traced = names_region(names, pid, address);
    struct image *own = traced ? traced->image : NULL;
    for (size_t i = 0; i < names->user_region_count; i++) {
        const struct user_region *user = &names->user_regions[i];
        if ((user->pid && user->pid != pid) || address < user->region.start ||
            address >= user->region.end || (own && !user->is_pin))
            continue;
        /* Equal build IDs are one string. */
        if (!own || !own->module.build_id_size ||
            own->module.build_id == user->region.image->module.build_id)
            return &user->region;
        own->pin_refused = true;
    }
    return traced;
}

struct spot *names_locate(struct names *names, uint32_t pid, uint64_t address)
{
    if (names->options.off)
        return names_spot(names, names->nowhere, address);
    if (is_kernel_address(address))
        return names_spot(names, names->kernel, address);
    const struct region *region = choose_region(names, pid, address);
    const struct process *process = find_process(names, pid);
    /* Until execve returns, the thread's saved address is still the old program's. */
    if (!region && process)
        region = region_in(process->former, address);
    /* Such pages hold no function of their own, so all of them are one place. */
    if (region && region->image && region->image->kind == IMAGE_NONE) {
        struct spot *spot = names_spot(names, region->image, 0);
        if (spot)
            spot->name = UPROBES_MODULE;
        return spot;
    }
    if (region && region->image)
        return names_spot(names, region->image, address - region->start + region->offset);
    struct image *image = names_image(names, IMAGE_JIT, pid, "[jit]", (struct nrm2_buffer){0});
    if (image) {
        image->is_mapped |= region != NULL;
        image->first_time = image->first_time ?: process ? process->born : 0;
    }
    return names_spot(names, image, address);
}
