/* Pairs each flow that comes in with its way out. */
#pragma once

#include "names/keymap.h"
#include "nrm2/nrm2.h"

struct departure {
    uint64_t time;
    uint32_t pid, tid;
    uint32_t tag; /* the caller's */
};

/* A zeroed table is empty. When too many flows are under way, it forgets them all. */
struct flows {
    struct keymap departures;
};

/* Each takes a flow's hook, which has the ID as its value. False without memory. */
bool flows_depart(struct flows *flows, const struct nrm2_hook *hook, uint32_t tag);
/* The time is 0 if the way out was not seen. */
struct departure flows_arrive(struct flows *flows, const struct nrm2_hook *hook);

void flows_free(struct flows *flows);
