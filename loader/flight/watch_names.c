#include "loader/flight/watch_names.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "loader/probes/globs.h"
#include "nrm2/calls.h"

#define SUFFIX_ROOM 16

struct process {
    uint64_t since;
    struct keymap sites;
};

struct site {
    struct watched watched;
    bool paired; /* a probe's role has been worked out */
    char text[]; /* the name, and room for that of a probe's pair */
};

static const struct watched unknown = {.name = ""};

/* As --name has it in the reports. */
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

static void free_process(void *value)
{
    struct process *process = value;
    if (process)
        keymap_free(&process->sites, free);
    free(process);
}

static struct process *need_process(struct watch_names *names, uint32_t pid)
{
    struct process *process = keymap_get(&names->processes, pid, 0);
    if (process || !(process = calloc(1, sizeof *process)))
        return process;
    process->since = 1;
    if (keymap_put(&names->processes, pid, 0, process))
        return process;
    free(process);
    return NULL;
}

/* The payload is the count of values, the site's number, its line, and the name's size and bytes.
 */
static void add_site(struct watch_names *names, const struct record *record)
{
    struct process *process = need_process(names, record->ids >> 32);
    size_t size = record->payload[3];
    struct site *site = process && size <= NRM2_MAX_BUFFER_SIZE
                            ? calloc(1, sizeof *site + 2 * (size + 1) + SUFFIX_ROOM)
                            : NULL;
    if (!site)
        return;
    site->watched = judge(names, memcpy(site->text, record->payload + 4, size));
    free(keymap_remove(&process->sites, record->payload[1], 0));
    if (!keymap_put(&process->sites, record->payload[1], 0, site))
        free(site);
}

void watch_names_note(struct watch_names *names, const struct record *record)
{
    uint32_t pid = record->ids >> 32;
    bool ends = record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_EXIT | NRM2_MINOR_EXIT);
    /* The library announces its sites anew in the child of a fork. */
    bool begins = record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_EXEC) ||
                  (record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_TASK) && !record->payload[2]);
    if (record_is(record, NRM2_MAJOR_MTE, NRM2_MTE_SITE))
        add_site(names, record);
    if (pid && (begins || ends))
        free_process(keymap_remove(&names->processes, pid, 0));
    struct process *process = pid && begins ? need_process(names, pid) : NULL;
    if (process)
        process->since = record->time;
}

uint64_t watch_names_since(const struct watch_names *names, uint32_t pid)
{
    const struct process *process = keymap_get(&names->processes, pid, 0);
    return process ? process->since : 0;
}

static struct site *find_site(const struct watch_names *names, uint32_t pid, uint32_t number)
{
    const struct process *process = keymap_get(&names->processes, pid, 0);
    return process ? keymap_get(&process->sites, number, 0) : NULL;
}

const struct watched *watch_names_site(struct watch_names *names, uint32_t pid, uint32_t site)
{
    const struct site *found = find_site(names, pid, site);
    return found ? &found->watched : &unknown;
}

static bool has_probe(const void *sites, const char *name)
{
    size_t at = 0;
    for (const struct site *site; (site = keymap_next(sites, &at));) {
        if (!strcmp(site->text, name))
            return true;
    }
    return false;
}

const struct watched *watch_names_probe(struct watch_names *names, uint32_t site)
{
    struct site *found = find_site(names, 0, site);
    if (found && !found->paired) {
        const struct process *all = keymap_get(&names->processes, 0, 0);
        size_t size = strlen(found->text) + 1;
        char *pair = memcpy(found->text + size, found->text, size);
        enum probe_role role = probe_role(pair, has_probe, &all->sites);
        found->watched = role == PROBE_ALONE ? unknown : judge(names, pair);
        found->watched.role = role;
        found->paired = true;
    }
    return found ? &found->watched : &unknown;
}

const struct watched *watch_names_call(struct watch_names *names, uint32_t call)
{
    const char *name = nrm2_call_name(NRM2_ARCH_NATIVE, call);
    names->call = name ? judge(names, name) : unknown;
    return &names->call;
}

/* By the names that --function takes, and only if the snapshot will have the function. */
static struct watched judge_function(struct watch_names *names, struct place place)
{
    const struct symbol *function = place.binary ? symbol_at(place.binary, place.offset) : NULL;
    if (!function ||
        !function_is_wanted(&names->facility->state->settings, place.path, place.binary, function))
        return (struct watched){0};
    struct watched watched = judge(names, symbol_readable_name(place.binary, function));
    for (uint32_t i = 0; i < names->triggers->count; i++) {
        const struct trigger *trigger = &names->triggers->items[i];
        if (trigger->kind == NRM2_TRIGGER_SPAN &&
            glob_matches_function(trigger->glob, place.binary, function))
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
    /* A plug-in may take another's addresses, so a verdict holds only while the log stands still.
     */
    const struct state *state = names->facility->state;
    uint64_t version = (uint64_t)state->mte_rewrites << 40 ^ state->mte_size;
    if (known->address != address || known->pid != pid || known->version != version) {
        places_update(&names->places, names->facility);
        free(known->name);
        *known = (struct verdict_on_function){
            address, version, pid,
            judge_function(names, places_find(&names->places, pid, address, time)), NULL};
        /* The binary that holds the name may be closed. */
        if (known->watched.name)
            known->watched.name = known->name = strdup(known->watched.name);
    }
    return known->watched.name ? &known->watched : &unknown;
}

void watch_names_free(struct watch_names *names)
{
    keymap_free(&names->processes, free_process);
    places_free(&names->places);
    for (size_t i = 0; i < FUNCTION_VERDICTS; i++)
        free(names->functions[i].name);
}
