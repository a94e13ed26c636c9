/*
 * Call frame information and the unwinder. The input is a binary, and its last bytes are also the
 * sampled stack. A walk starts from instructions all over its code.
 */
#include <stdlib.h>
#include <string.h>

#include "elf/symbols/symbols.h"
#include "elf/unwind/unwind.h"
#include "tests/fuzz/harness.h"

#define MAPPED_AT 0x400000
#define STACK_AT 0x7ff000
#define STACK_WORDS 48
#define RED_ZONE 128
#define WALKS 48
#define FRAMES 16

struct process {
    struct binary *binary;
    size_t size;
};

/* Behind the binary lies a page of a JIT compiler's code. */
static struct binary *locate(void *context, uint64_t address, uint64_t *offset)
{
    const struct process *process = context;
    *offset = address - MAPPED_AT;
    if (*offset < process->size)
        return process->binary;
    *offset = *offset < process->size + 4096 ? 0 : UNWIND_NOT_CODE;
    return NULL;
}

/* Two bytes give a word, which is mostly an address in the code or on the stack. */
static uint64_t word_of(const uint8_t *bytes, const struct binary_segment *code)
{
    uint64_t value = bytes[0] | (bytes[1] & 0x3f) << 8;
    const uint64_t kinds[] = {MAPPED_AT + code->offset + value % code->size,
                              STACK_AT + value % 512 * 8, MAPPED_AT + value,
                              value * 0x0004001000400100};
    return kinds[bytes[1] >> 6];
}

static void walk_from(struct process *process, struct unwind_sample *sample, uint64_t offset)
{
    struct unwind_rule rule;
    uint64_t start;
    if (unwind_rule(process->binary, offset, &rule) && rule.kind == UNWIND_CALL)
        REQUIRE(rule.saved_count <= UNWIND_SAVED_MAX);
    function_start(process->binary, offset, &start);

    uint64_t frames[FRAMES], again[FRAMES];
    enum unwind_stop stop, stop_again;
    sample->registers[UNWIND_IP] = MAPPED_AT + offset;
    size_t count = unwind_stack(sample, locate, process, frames, FRAMES, &stop);
    REQUIRE(count >= 1 && count <= FRAMES && frames[0] == MAPPED_AT + offset);
    /* The second walk has its rules from the cache. */
    REQUIRE(unwind_stack(sample, locate, process, again, FRAMES, &stop_again) == count);
    REQUIRE(stop == stop_again && !memcmp(frames, again, count * sizeof *frames));
}

static void walk_code(struct process *process, const struct binary_segment *code,
                      const uint8_t *tail)
{
    /* A block of its own, so that a step past either end is seen. */
    uint64_t *stack = malloc(STACK_WORDS * sizeof *stack);
    REQUIRE(stack);
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = word_of(tail + 2 * i, code);
    struct unwind_sample sample = {.stack = stack,
                                   .stack_address = STACK_AT,
                                   .size = STACK_WORDS * sizeof *stack - tail[0] % 8,
                                   .is_32_bit = tail[1] == 32,
                                   .first_sp = tail[2] % 2 ? STACK_AT + 8 * tail[3] : 0};
    memcpy(sample.registers, stack, sizeof sample.registers);
    sample.registers[UNWIND_SP] = STACK_AT + RED_ZONE;
    for (uint64_t i = 0, step = code->size / WALKS + 1; i < WALKS && i * step < code->size; i++)
        walk_from(process, &sample, code->offset + i * step + tail[4] % step);
    free(stack);
}

void fuzz(uint8_t *data, size_t size)
{
    const size_t tail_size = (size_t)2 * STACK_WORDS;
    struct process process = {size > tail_size ? binary_open_memory(data, size) : NULL, size};
    struct binary_segment code[BINARY_CODE_SEGMENTS];
    if (process.binary && binary_code_segments(process.binary, code) && code->size)
        walk_code(&process, code, data + size - tail_size);
    binary_close(process.binary);
}
