/* What makes the flight recorder save its window. */
#pragma once

#include "nrm2/format.h"

#define TRIGGER_TEXT 256
#define MOST_TRIGGERS 32 /* each has a bit in a word */

struct trigger {
    enum nrm2_trigger_kind kind;
    char text[TRIGGER_TEXT]; /* as the user gave it */
    char glob[TRIGGER_TEXT]; /* of a span's name */
    uint64_t limit;          /* of a span, in nanoseconds */
    uint32_t major, minor;   /* of a hook */
    bool any_minor;
};

struct triggers {
    uint32_t count;
    struct trigger items[MOST_TRIGGERS];
};

/* The index of the first trigger of that kind, or -1. */
static inline int triggers_find(const struct triggers *triggers, enum nrm2_trigger_kind kind)
{
    for (uint32_t i = 0; i < triggers->count; i++) {
        if (triggers->items[i].kind == kind)
            return (int)i;
    }
    return -1;
}

/* One occasion on which a trigger's condition was met. */
struct firing {
    uint32_t trigger; /* an index into struct triggers */
    uint64_t ids;     /* nrm2_ids(), or 0 */
    uint64_t time;
    uint64_t start;     /* of a span */
    uint64_t number;    /* the value for NRM2_FACT_TRIGGER */
    bool open;          /* the span had not ended at `time` */
    const char *detail; /* a span's name or a program's reason; not terminated */
    uint32_t detail_size;
};
