/* What the loader tells the programs that probe functions and other programs' USDT probes. */
#pragma once

#include "nrm2/format.h"

#define FUNCTION_PROGRAM "probe_function"
#define USDT_PROGRAM "probe_usdt"

/* Functions and USDT sites in one recording. */
#define PROBES_MAX 20000

/*
 * A probed instruction's role, in its uprobe's cookie. One instruction can be an entry and an exit.
 */
union function_site {
    uint64_t cookie;
    struct {
        int32_t distance; /* from the function's start */
        uint8_t is_entry : 1;
        uint8_t is_traced : 1; /* if not, only calls that jumped to this function are traced */
        uint8_t exit : 6;      /* enum site_exit */
        int8_t condition;      /* as in struct function_exit */
        /* In a part split off a function: that function's size, if it calls the part. */
        uint16_t caller_size;
    };
};

enum site_exit {
    SITE_STAYS,
    SITE_LEAVES,
    SITE_LOOPS,           /* to its own entry, or that of a part that was split off it */
    SITE_JUMPS,           /* to a function whose exits are probed */
    SITE_JUMPS_TO_TRACED, /* to a function whose entry is probed too */
};

/* A USDT site's cookie is its index in the `usdt_sites` map. */
#define USDT_FIRST_SITE ((1u << NRM2_SITE_BITS) - (1u << 20))
#define USDT_VALUES_MAX 12

/* As in struct usdt_argument. */
struct usdt_value {
    int64_t displacement;
    int16_t base, index;
    uint8_t shift, scale, size;
    bool in_memory, is_signed, is_string;
};

struct usdt_site {
    uint64_t count;
    struct usdt_value values[USDT_VALUES_MAX];
};
