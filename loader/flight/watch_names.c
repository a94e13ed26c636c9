#include "loader/flight/watch_names.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "loader/probes/globs.h"
#include "names/growing.h"
#include "nrm2/calls.h"

#define SUFFIX_ROOM 16

struct probe {
    struct watched watched;
    char name[]; /* of the interval that the probe begins or ends */
};

static const struct watched unknown = {.name = ""};

/* Matches a name as the reports' --name does. */
static struct watched judge(struct watch_names *names, const char *name)
{
    struct watched watched = {.name = name, .hash = nrm2_checksum(name, strlen(name))};
    for (uint32_t i = 0; i < names->triggers->count; i++) {
        const struct trigger *trigger = &names->triggers->items[i];
        if (trigger->kind == NRM2_TRIGGER_SPAN &&
            (!fnmatch(trigger->glob, name, FNM_CASEFOLD) || !strcmp(trigger->glob, name)))
            watched.triggers |= 1u << i;
    }
    names->matched |= watched.triggers;
    return watched;
}

void watch_names_note(struct watch_names *names, const struct record *record)
{
    if (record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_SITE))
        watch_names_site(names, record->ids >> 32, record->payload[1], record->time);
}

uint64_t watch_names_since(const struct watch_names *names, uint32_t pid)
{
    const struct process *process = processes_find(names->processes, pid);
    return process && !process->ended ? process->now.program_start ?: 1 : 0;
}

/* A site caches its name's hash and its triggers. */
const struct watched *watch_names_site(struct watch_names *names, uint32_t pid, uint32_t number,
                                       uint64_t time)
{
    struct traced_site *site =
        site_numbered(processes_at(names->processes, pid, time)->sites, number);
    if (!site)
        return &unknown;
    uint64_t *cache = site->cache.words;
    if (!cache[0]) {
        names->latest = judge(names, site->text);
        cache[0] = names->latest.hash;
        cache[1] = names->latest.triggers;
    }
    names->latest = (struct watched){site->text, cache[1], .hash = cache[0]};
    return &names->latest;
}

struct search {
    const char *name;
    bool found;
};

static void compare_site(const void *site, void *context)
{
    struct search *search = context;
    search->found |= !strcmp(((const struct traced_site *)site)->text, search->name);
}

static bool has_probe(const void *sites, const char *name)
{
    struct search search = {name, false};
    shared_map_each_own(sites, NULL, compare_site, &search);
    return search.found;
}

const struct watched *watch_names_probe(struct watch_names *names, uint32_t number)
{
    struct probe *probe = keymap_get(&names->probes, number, 0);
    if (probe)
        return &probe->watched;
    const struct shared_map *sites = processes_at(names->processes, 0, UINT64_MAX)->sites;
    const struct traced_site *site = site_numbered(sites, number);
    probe = site ? table_add(&names->probes, number, 0,
                             sizeof *probe + site->name_size + 1 + SUFFIX_ROOM, &(bool){0})
                 : NULL;
    if (!probe)
        return &unknown;
    enum probe_role role =
        probe_role(memcpy(probe->name, site->text, site->name_size + 1), has_probe, sites);
    probe->watched = role == PROBE_ALONE ? unknown : judge(names, probe->name);
    probe->watched.role = role;
    return &probe->watched;
}

const struct watched *watch_names_call(struct watch_names *names, uint32_t call)
{
    const char *name = nrm2_call_name(NRM2_ARCH_NATIVE, call);
    names->latest = name ? judge(names, name) : unknown;
    return &names->latest;
}

/* Matches the names that --function takes, and only functions that the snapshot will keep. */
static struct watched judge_function(struct watch_names *names, struct code code)
{
    const struct symbol *function = code.function;
    if (!function || !function_is_wanted(names->settings, code.path, code.binary, function))
        return (struct watched){0};
    struct watched watched = judge(names, symbol_readable_name(code.binary, function));
    for (uint32_t i = 0; i < names->triggers->count; i++) {
        const struct trigger *trigger = &names->triggers->items[i];
        if (trigger->kind == NRM2_TRIGGER_SPAN &&
            glob_matches_function(trigger->glob, code.binary, function))
            watched.triggers |= 1u << i;
    }
    names->matched |= watched.triggers;
    return watched;
}

const struct watched *watch_names_function(struct watch_names *names, uint32_t pid,
                                           uint64_t address, uint64_t time)
{
    struct verdict_on_function *known =
        &names->functions[lane_hash(address + pid) % FUNCTION_VERDICTS];
    /* A plug-in may take another's addresses, so a verdict holds only until a mapping changes. */
    uint64_t changes = names->processes->changes;
    if (known->address != address || known->pid != pid || known->changes != changes) {
        free(known->name);
        *known = (struct verdict_on_function){
            address, changes, pid,
            judge_function(names, code_at(processes_at(names->processes, pid, time), address)),
            NULL};
        /* Copy the name, since its binary may be closed. */
        if (known->watched.name)
            known->watched.name = known->name = strdup(known->watched.name);
    }
    return known->watched.name ? &known->watched : &unknown;
}

void watch_names_free(struct watch_names *names)
{
    keymap_free(&names->probes, free);
    for (size_t i = 0; i < FUNCTION_VERDICTS; i++)
        free(names->functions[i].name);
}
