#include "elf/probing/function_scan.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>
#include <string.h>

#include "elf/symbols/symbol_table.h"
#include "elf/unwind/cfi.h"

#define PART_SIZE_MAX (4U << 20)
#define GO_STACK_GROWTH "runtime.morestack"

/* Where a register's value came from, as far as jumps through it care. */
enum origin {
    FROM_POINTER,
    FROM_TABLE_ENTRY,
    FROM_SWITCH,
    FROM_ARRAY
};

enum frame {
    FRAME_UNKNOWN,
    FRAME_EMPTY,
    FRAME_IN_USE
};

static const char unclear_jump[] = "it has an indirect jump that may or may not leave it";

static uint8_t *mark_at(struct scan *scan, uint64_t offset)
{
    for (size_t i = 0; i < scan->part_count; i++)
        if (offset - scan->parts[i].offset < scan->parts[i].size)
            return &scan->parts[i].marks[offset - scan->parts[i].offset];
    return NULL;
}

static enum frame frame_at(struct scan *scan, uint64_t offset)
{
    struct unwind_rule rule;
    if (!unwind_rule(scan->binary, offset, &rule) || rule.kind != UNWIND_CALL)
        return FRAME_UNKNOWN;
    return rule.cfa_base == UNWIND_SP && !rule.cfa_loaded && rule.cfa_offset == 8 ? FRAME_EMPTY
                                                                                  : FRAME_IN_USE;
}

static uint8_t *origin_of(struct scan *scan, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return NULL;
    size_t index =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) -
        ZYDIS_REGISTER_RAX;
    return index < COUNT_OF(scan->origins) ? &scan->origins[index] : NULL;
}

/* A fixed array of code addresses is a switch when its first address is in the function. */
static enum origin value_of(struct scan *scan, const ZydisDecodedOperand *operand)
{
    const uint8_t *origin = origin_of(scan, operand);
    if (origin)
        return *origin;
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index == ZYDIS_REGISTER_NONE)
        return FROM_POINTER;
    if (operand->size == 32)
        return FROM_TABLE_ENTRY;
    uint64_t offset, first;
    bool is_switch = operand->mem.base == ZYDIS_REGISTER_NONE &&
                     binary_offset_of(scan->binary, operand->mem.disp.value, &offset) &&
                     binary_read(scan->binary, offset, &first, sizeof(first)) &&
                     binary_offset_of(scan->binary, first, &offset) &&
                     offset != scan->parts[0].offset && mark_at(scan, offset);
    return is_switch ? FROM_SWITCH : FROM_ARRAY;
}

static void follow_values(struct scan *scan, const ZydisDecodedInstruction *instruction,
                          const ZydisDecodedOperand *operands, uint64_t next)
{
    uint8_t *origin = instruction->operand_count_visible == 2 ? origin_of(scan, operands) : NULL;
    if (!origin || !(operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return;
    enum origin source = value_of(scan, &operands[1]);
    if (instruction->mnemonic == ZYDIS_MNEMONIC_ADD) {
        *origin =
            *origin == FROM_TABLE_ENTRY || source == FROM_TABLE_ENTRY ? FROM_SWITCH : FROM_ARRAY;
        return;
    }
    *origin = source;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_LEA && operands[1].mem.base == ZYDIS_REGISTER_RIP) {
        uint64_t operand_offset = next + operands[1].mem.disp.value;
        scan->takes_own_address |=
            operand_offset != scan->parts[0].offset && mark_at(scan, operand_offset);
    }
}

static const char *note_indirect_jump(struct scan *scan, const ZydisDecodedOperand *target,
                                      uint64_t offset)
{
    enum frame frame = frame_at(scan, offset);
    enum origin origin = value_of(scan, target);
    bool through_got =
        target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RIP;
    if (frame == FRAME_IN_USE || origin == FROM_SWITCH) {
        scan->has_inner_indirect_jump = true;
        return NULL;
    }
    if (!through_got && (frame == FRAME_UNKNOWN || origin != FROM_POINTER))
        return unclear_jump;
    scan->has_indirect_tail_call |= !through_got;
    *mark_at(scan, offset) |= MARK_TAIL_CALL;
    return NULL;
}

/*
 * The kernel refuses privileged instructions and some prefixes. Several of its versions take a
 * vector instruction for the plain one with the same opcode, and would emulate that. It steps
 * through a copy of most others, which a system call, a repeat or a look at the flags would notice.
 */
static bool is_fit(const ZydisDecodedInstruction *instruction)
{
    static const uint8_t refused[] = {0x26, 0x2e, 0x36, 0x3e, LOCK_PREFIX};
    for (int i = 0; i < instruction->raw.prefix_count; i++)
        if (memchr(refused, instruction->raw.prefixes[i].value, sizeof(refused)))
            return false;
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_COND_BR: /* only the flags are looked at, which JRCXZ and LOOP ignore */
        return instruction->opcode >> 4 == 7 || instruction->opcode >> 4 == 8;
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSTEM:
        return false;
    default:
        return instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
               instruction->mnemonic != ZYDIS_MNEMONIC_PUSHFQ &&
               instruction->mnemonic != ZYDIS_MNEMONIC_CLI &&
               instruction->mnemonic != ZYDIS_MNEMONIC_STI;
    }
}

static void note_go_call(struct scan *scan, const ZydisDecodedOperand *target, uint64_t offset,
                         uint64_t next)
{
    /* A recovered panic resumes at a call that nothing jumps to. */
    *mark_at(scan, offset) |= MARK_TARGET;
    const struct symbol *callee = target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                                      ? symbol_at(scan->binary, next + target->imm.value.u)
                                      : NULL;
    if (callee && !strncmp(callee->name, GO_STACK_GROWTH, strlen(GO_STACK_GROWTH)))
        scan->stack_growth = offset;
}

static const char *note_instruction(struct scan *scan, const ZydisDecodedInstruction *instruction,
                                    const ZydisDecodedOperand *operands, uint64_t offset)
{
    ZydisInstructionCategory category = instruction->meta.category;
    uint64_t next = offset + instruction->length;
    if (!is_fit(instruction))
        *mark_at(scan, offset) |= MARK_UNFIT;
    if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_COND_BR ||
        category == ZYDIS_CATEGORY_UNCOND_BR)
        *mark_at(scan, offset) |= MARK_BRANCH;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP ||
        instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        *mark_at(scan, offset) |= MARK_PADDING;
    if (category == ZYDIS_CATEGORY_CALL && scan->is_go)
        note_go_call(scan, operands, offset, next);
    if (category == ZYDIS_CATEGORY_RET) {
        *mark_at(scan, offset) |= MARK_RETURN;
        return frame_at(scan, offset) == FRAME_IN_USE ? "it returns with its frame still in use"
                                                      : NULL;
    }
    if ((category != ZYDIS_CATEGORY_COND_BR && category != ZYDIS_CATEGORY_UNCOND_BR) ||
        instruction->mnemonic == ZYDIS_MNEMONIC_XEND ||
        instruction->mnemonic == ZYDIS_MNEMONIC_XABORT) {
        follow_values(scan, instruction, operands, next);
        return NULL;
    }
    if (operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return note_indirect_jump(scan, operands, offset);
    uint64_t address, target;
    if (!binary_address_of(scan->binary, offset, &address) ||
        !binary_offset_of(scan->binary, address + instruction->length + operands[0].imm.value.u,
                          &target))
        return "it jumps out of the file";
    if (!array_reserve(&scan->jumps, &scan->jump_capacity, scan->jump_count, sizeof(*scan->jumps)))
        return SCAN_NO_MEMORY;
    int condition = category == ZYDIS_CATEGORY_COND_BR ? instruction->opcode & 15 : EXIT_ALWAYS;
    scan->jumps[scan->jump_count++] =
        (struct jump){offset, target, instruction->length, (int8_t)condition};
    return NULL;
}

static const char *add_part(struct scan *scan, uint64_t offset, uint64_t size, bool is_foreign)
{
    if (scan->part_count == PARTS_MAX || size > PART_SIZE_MAX)
        return "it is larger than 4 MB, or in more than 16 parts";
    struct part *part = &scan->parts[scan->part_count++];
    *part = (struct part){offset, size, binary_load(scan->binary, offset, size),
                          calloc(size + 1, 1), is_foreign};
    return !part->marks ? SCAN_NO_MEMORY : !part->code ? "its code cannot be read" : NULL;
}

static const char *decode_part(struct scan *scan, struct part *part)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    part->marks[0] |= MARK_TARGET;
    for (uint64_t at = 0; at < part->size; at += instruction.length) {
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, part->code + at, part->size - at,
                                               &instruction, operands)))
            return "it holds bytes that are not instructions";
        part->marks[at] |= MARK_START;
        /* Libc jumps over the prefix while there is one thread. */
        if (part->code[at] == LOCK_PREFIX)
            part->marks[at + 1] |= MARK_START | MARK_FALLEN_INTO;
        if (instruction.meta.category != ZYDIS_CATEGORY_RET &&
            instruction.mnemonic != ZYDIS_MNEMONIC_JMP)
            part->marks[at + instruction.length] |= MARK_FALLEN_INTO;
        const char *reason = note_instruction(scan, &instruction, operands, part->offset + at);
        if (reason)
            return reason;
    }
    return NULL;
}

/* A jump that is no tail call leads to a cold part, which in a stripped binary has only an FDE. */
static const char *add_jump_target(struct scan *scan, struct jump jump)
{
    const struct symbol *symbol = symbol_at(scan->binary, jump.to);
    bool in_use = frame_at(scan, jump.from) == FRAME_IN_USE;
    bool is_cold = symbol && symbol->kind == SYMBOL_COLD;
    if (mark_at(scan, jump.to) || (!in_use && !is_cold && jump.condition == EXIT_ALWAYS))
        return NULL;
    if (symbol && !is_cold)
        return in_use ? "it jumps into another function with its frame still in use" : NULL;
    struct cfi_entry entry;
    uint64_t address;
    const char *reason = "it jumps to code whose extent is not known";
    if (symbol)
        reason = add_part(scan, symbol->offset, symbol->size, false);
    else if (binary_address_of(scan->binary, jump.to, &address) &&
             cfi_find(scan->binary, address, &entry))
        reason =
            add_part(scan, jump.to - (address - entry.start), entry.end - entry.start, !in_use);
    return reason ?: decode_part(scan, &scan->parts[scan->part_count - 1]);
}

/* Only a function's own cold part is entered with its frame in use, or jumps back into it. */
static void claim_cold_parts(struct scan *scan, struct jump jump)
{
    const struct part *body = scan->parts;
    for (struct part *part = scan->parts + 1; part < scan->parts + scan->part_count; part++) {
        bool enters = jump.from - body->offset < body->size && jump.to - part->offset < part->size;
        bool returns = jump.from - part->offset < part->size && jump.to > body->offset &&
                       jump.to - body->offset < body->size;
        if (part->is_foreign && (returns || (enters && frame_at(scan, jump.from) == FRAME_IN_USE)))
            part->is_foreign = false;
    }
}

static const char *mark_jump(struct scan *scan, struct jump jump)
{
    uint8_t *target = mark_at(scan, jump.to);
    if (target && jump.to != scan->parts[0].offset) {
        *target |= MARK_TARGET;
        return *target & MARK_START ? NULL : "it jumps into the middle of an instruction";
    }
    /* With its larger stack, a Go function starts again from above its entry. */
    if (!target || !scan->stack_growth || jump.from < scan->stack_growth)
        *mark_at(scan, jump.from) |= MARK_TAIL_CALL;
    return NULL;
}

const char *scan_function(struct scan *scan, const struct symbol *function)
{
    if (!binary_is_x86_64(scan->binary))
        return "only x86-64 code can be decoded";
    if (function->kind == SYMBOL_RESOLVER)
        return "it is an IFUNC, which only chooses the code that does its work";
    if (function->kind != SYMBOL_FUNCTION || function->size_is_guessed)
        return "its symbol does not give the extent of a whole function";
    const char *reason = add_part(scan, function->offset, function->size, false);
    for (const struct symbol *cold = NULL;
         !reason && (cold = symbol_next_cold_part(scan->binary, function, cold));)
        reason = add_part(scan, cold->offset, cold->size, false);
    for (size_t i = 0; !reason && i < scan->part_count; i++)
        reason = decode_part(scan, &scan->parts[i]);
    for (size_t i = 0; !reason && i < scan->jump_count; i++)
        reason = add_jump_target(scan, scan->jumps[i]);
    for (size_t i = 0; !reason && i < scan->jump_count; i++) {
        claim_cold_parts(scan, scan->jumps[i]);
        reason = mark_jump(scan, scan->jumps[i]);
    }
    return !reason && scan->has_indirect_tail_call && scan->takes_own_address ? unclear_jump
                                                                              : reason;
}

void scan_free(struct scan *scan)
{
    for (size_t i = 0; i < scan->part_count; i++) {
        free(scan->parts[i].code);
        free(scan->parts[i].marks);
    }
    free(scan->jumps);
}
