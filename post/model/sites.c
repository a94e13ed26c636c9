#include "post/model/sites.h"

#include <stdlib.h>

#include "names/shared_map.h"
#include "post/model/growing.h"

static void release(void *table)
{
    shared_map_free(table);
}

static struct site *site_of(struct sites *sites, const struct nrm2_hook *hook)
{
    struct site wanted = {
        .name = texts_add(&sites->texts, hook->buffers[0].data, hook->buffers[0].size),
        .line = hook->values[1],
    };
    bool has_file = hook->buffer_count > 1 && hook->buffers[1].size;
    if (has_file)
        wanted.file = texts_add(&sites->texts, hook->buffers[1].data, hook->buffers[1].size);
    if (!wanted.name || (has_file && !wanted.file))
        return NULL;
    /* Addresses leave their top 16 bits to the line. */
    uint64_t a = (uintptr_t)wanted.name | (uint64_t)wanted.line << 48;
    uint64_t b = (uintptr_t)wanted.file | (uint64_t)(wanted.line >> 16) << 48;
    struct site *site = table_need(&sites->all, a, b, sizeof *site, &(bool){0});
    if (site)
        *site = wanted;
    return site;
}

static bool add(struct sites *sites, const struct nrm2_hook *hook)
{
    struct site *site = site_of(sites, hook);
    struct shared_map *table = keymap_remove(&sites->processes, hook->pid, 0);
    bool added = site && shared_map_put(&table, nrm2_site(hook->values[0]), &site, sizeof site);
    if (added && keymap_put(&sites->processes, hook->pid, 0, table))
        return true;
    release(table);
    return false;
}

static bool inherit(struct sites *sites, uint32_t child, uint32_t parent)
{
    struct shared_map *table = keymap_get(&sites->processes, parent, 0);
    /* The child's own sites can reach the trace before the news of its birth. */
    if (!table || !parent || keymap_get(&sites->processes, child, 0))
        return true;
    if (!keymap_put(&sites->processes, child, 0, table))
        return false;
    return shared_map_copy(table);
}

bool sites_note(struct sites *sites, const struct nrm2_hook *hook)
{
    switch (hook->minor) {
    case NRM2_MTE_SITE:
        return hook->value_count < 2 || !hook->buffer_count || add(sites, hook);
    case NRM2_MTE_TASK:
        return hook->value_count < 3 || hook->values[2] == NRM2_TASK_THREAD ||
               inherit(sites, hook->values[0], hook->values[1]);
    case NRM2_MTE_EXEC:
    case NRM2_MTE_EXIT | NRM2_MINOR_EXIT:
        if (hook->value_count && hook->values[0])
            release(keymap_remove(&sites->processes, hook->values[0], 0));
        return true;
    default:
        return true;
    }
}

static const struct site *find_in(const struct sites *sites, uint32_t pid, uint32_t number)
{
    struct site *const *site = shared_map_get(keymap_get(&sites->processes, pid, 0), number);
    return site ? *site : NULL;
}

const struct site *sites_find(const struct sites *sites, const struct nrm2_hook *hook)
{
    if (!has_site(hook->major))
        return NULL;
    const struct site *site = find_in(sites, hook->pid, nrm2_site(hook->minor));
    return site ? site : find_in(sites, 0, nrm2_site(hook->minor));
}

void sites_free(struct sites *sites)
{
    keymap_free(&sites->processes, release);
    keymap_free(&sites->all, free);
    texts_free(&sites->texts);
}
