/*
 * A probe in the middle of an instruction, or on data, corrupts the program. So each part of a
 * function is decoded from end to end, and the result must agree with its jumps and its CFI. Inside
 * elf/.
 */
#pragma once

#include "elf/probing/function_exits.h"

#define PARTS_MAX 16
#define LOCK_PREFIX 0xf0
#define SCAN_NO_MEMORY "there is not enough memory to decode it"

enum {
    MARK_START = 1,
    MARK_TARGET = 2,
    MARK_FALLEN_INTO = 4,
    MARK_RETURN = 8,
    MARK_TAIL_CALL = 16,
    MARK_UNFIT = 32,   /* for a uprobe */
    MARK_PADDING = 64, /* it does nothing, and a probe on the next instruction is cheaper */
    MARK_BRANCH = 128,
};

struct part {
    uint64_t offset, size;
    uint8_t *code, *marks;
    bool is_foreign; /* jumped to, but perhaps not by this function alone */
};

struct jump {
    uint64_t from, to;
    uint8_t length;
    int8_t condition;
};

struct scan {
    struct binary *binary;
    struct part parts[PARTS_MAX];
    size_t part_count;
    struct jump *jumps;
    size_t jump_count, jump_capacity;
    uint8_t origins[16];
    bool is_go;
    uint64_t stack_growth; /* where a Go function calls for a larger stack, or 0 */
    bool has_inner_indirect_jump, has_indirect_tail_call, takes_own_address;
};

/* Fills a scan that has only `binary` and `is_go`. Returns NULL, or why it cannot be certain. */
const char *scan_function(struct scan *scan, const struct symbol *function);

void scan_free(struct scan *scan);
