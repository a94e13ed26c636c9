/* Which span triggers a site or a function matches, as of the MTE records given so far. */
#ifndef LOADER_FLIGHT_WATCH_NAMES_H
#define LOADER_FLIGHT_WATCH_NAMES_H

#include "loader/flight/trigger.h"
#include "loader/processes/mapping_history.h"
#include "names/keymap.h"
#include "names/probe_pairs.h"

/* Valid until the next call of any function here. */
struct watched {
    const char *name;
    uint32_t triggers; /* a bit for each that matches */
    uint64_t hash;     /* of the name */
    enum probe_role role;
};

#define FUNCTION_VERDICTS 256

/* Set the first two members, and zero the rest. */
struct watch_names {
    const struct facility *facility;
    const struct triggers *triggers;
    struct keymap processes;
    struct places places;
    struct verdict_on_function {
        uint64_t address, version;
        uint32_t pid;
        struct watched watched;
        char *name;
    } functions[FUNCTION_VERDICTS];
    struct watched call;
    uint32_t matched; /* the triggers that any name has matched so far */
};

void watch_names_note(struct watch_names *names, const struct record *record);

/* When the process began to run its present program; 0 if that is unknown, or it has ended. */
uint64_t watch_names_since(const struct watch_names *names, uint32_t pid);

/* None of these returns NULL. What is unknown matches nothing. */
const struct watched *watch_names_site(struct watch_names *names, uint32_t pid, uint32_t site);
const struct watched *watch_names_probe(struct watch_names *names, uint32_t site);
const struct watched *watch_names_call(struct watch_names *names, uint32_t call);
const struct watched *watch_names_function(struct watch_names *names, uint32_t pid,
                                           uint64_t address, uint64_t time);

void watch_names_free(struct watch_names *names);

#endif
