/*
 * Seeing a function begin and end without changing what the program does. A return probe would
 * replace the return address, which exceptions, Go's runtime, setjmp and dlopen all read. So the
 * probes go on the function's own instructions.
 */
#pragma once

#include "elf/symbols/symbols.h"

#define EXIT_ALWAYS (-1)

enum exit_kind {
    EXIT_RETURN,
    EXIT_TAIL_CALL,
    EXIT_LOOP, /* a jump back to the start, after which the entry is no new call */
};

struct function_exit {
    uint64_t offset;
    uint64_t target;  /* the offset that a direct jump leads to, or 0 */
    int32_t distance; /* in memory, from the function's start */
    int8_t condition; /* the low four bits of a conditional jump's opcode, or EXIT_ALWAYS */
    enum exit_kind kind;
};

struct function_bounds {
    /* An instruction at or near the start that runs once in each call, and may be an exit too. */
    uint64_t entry;
    uint64_t address;            /* of the function, as the linker assigned it */
    struct function_exit *exits; /* for the caller to free; cold parts included */
    size_t exit_count;           /* 0 when it never returns */
};

/*
 * Decodes an x86-64 function. Returns NULL, or else a static sentence on why it cannot be probed
 * with certainty, and then no exits.
 */
const char *function_bounds(struct binary *binary, const struct symbol *function,
                            struct function_bounds *bounds);

/* The same for a function that stripping has left without a symbol, by its unwinding rules. */
const char *function_bounds_at(struct binary *binary, uint64_t offset,
                               struct function_bounds *bounds);
