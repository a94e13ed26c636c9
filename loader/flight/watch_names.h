/* Which span triggers a site or a function matches, by the drain's code map. */
#pragma once

#include "loader/facility/facility.h"
#include "loader/flight/trigger.h"
#include "loader/processes/code_map.h"
#include "names/probe_pairs.h"

/* Valid until the next call of any function here. */
struct watched {
    const char *name;
    uint32_t triggers; /* a bit for each trigger that matches */
    uint64_t hash;     /* of the name */
    enum probe_role role;
};

#define FUNCTION_VERDICTS 256

/* Set the first three members, and zero the rest. */
struct watch_names {
    const struct facility_settings *settings;
    const struct triggers *triggers;
    struct processes *processes;
    struct keymap probes; /* by site: what each USDT probe begins or ends */
    struct verdict_on_function {
        uint64_t address, changes;
        uint32_t pid;
        struct watched watched;
        char *name;
    } functions[FUNCTION_VERDICTS];
    struct watched latest;
    uint32_t matched; /* the triggers that any name has matched so far */
};

/* Takes a new record, so that a trigger which matches a site is not reported as unmatched. */
void watch_names_note(struct watch_names *names, const struct record *record);

/* When the process started its present program; 0 if the process is unknown or has ended. */
uint64_t watch_names_since(const struct watch_names *names, uint32_t pid);

/* None of these returns NULL. What is unknown matches nothing. */
const struct watched *watch_names_site(struct watch_names *names, uint32_t pid, uint32_t number,
                                       uint64_t time);
const struct watched *watch_names_probe(struct watch_names *names, uint32_t number);
const struct watched *watch_names_call(struct watch_names *names, uint32_t call);
const struct watched *watch_names_function(struct watch_names *names, uint32_t pid,
                                           uint64_t address, uint64_t time);

void watch_names_free(struct watch_names *names);
