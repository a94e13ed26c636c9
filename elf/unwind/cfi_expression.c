/* The values in a row, among them DWARF expressions, for one frame of a sample. */
#include <dwarf.h>

#include "elf/unwind/cfi.h"

#define OPERANDS_MAX 32
#define STEPS_MAX 256 /* an expression can loop */

/* Any fault sets `code.failed`. */
struct evaluation {
    struct cfi_frame *frame;
    const uint8_t *start;
    struct cursor code;
    uint64_t operands[OPERANDS_MAX];
    size_t count;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->count < OPERANDS_MAX)
        evaluation->operands[evaluation->count++] = value;
    else
        evaluation->code.failed = true;
}

static uint64_t peek(struct evaluation *evaluation, uint64_t depth)
{
    evaluation->code.failed |= depth >= evaluation->count;
    return depth < evaluation->count ? evaluation->operands[evaluation->count - 1 - depth] : 0;
}

static uint64_t pop(struct evaluation *evaluation)
{
    uint64_t value = peek(evaluation, 0);
    evaluation->count -= evaluation->count > 0;
    return value;
}

static void push_register(struct evaluation *evaluation, uint64_t number)
{
    uint64_t offset = cursor_leb(&evaluation->code, true);
    if (number < UNWIND_REGISTERS && evaluation->frame->known >> number & 1)
        push(evaluation, evaluation->frame->registers[number] + offset);
    else
        evaluation->code.failed = true;
}

static void push_constant(struct evaluation *evaluation, unsigned size, bool is_signed)
{
    uint64_t value = cursor_fixed(&evaluation->code, size), sign = 1ULL << (8 * size - 1);
    push(evaluation, is_signed ? (value ^ sign) - sign : value);
}

static void dereference(struct evaluation *evaluation, uint64_t size)
{
    uint64_t address = pop(evaluation), value = 0;
    evaluation->code.failed |=
        size > sizeof(value) || !cfi_load(evaluation->frame, address, size, &value);
    push(evaluation, value);
}

static void branch(struct evaluation *evaluation, bool taken)
{
    struct cursor *code = &evaluation->code;
    int16_t distance = (int16_t)cursor_fixed(code, 2);
    if (taken && (distance < evaluation->start - code->at || distance > code->end - code->at))
        code->failed = true;
    else if (taken)
        code->at += distance;
}

/* Moves the top operand down, below `depth` others. */
static void sink_top(struct evaluation *evaluation, size_t depth)
{
    uint64_t top = peek(evaluation, 0);
    peek(evaluation, depth);
    if (evaluation->code.failed)
        return;
    uint64_t *lowest = &evaluation->operands[evaluation->count - 1 - depth];
    memmove(lowest + 1, lowest, depth * sizeof(top));
    *lowest = top;
}

static uint64_t combine(unsigned operation, uint64_t a, uint64_t b, bool *failed)
{
    switch (operation) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        *failed |= !b;
        return !b || b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
    case DW_OP_mod:
        *failed |= !b;
        return b ? a % b : 0;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (int64_t)a >> (b < 64 ? b : 63);
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    default:
        *failed = true;
        return 0;
    }
}

static void step(struct evaluation *evaluation)
{
    struct cursor *code = &evaluation->code;
    unsigned operation = cursor_fixed(code, 1);
    uint64_t top;
    switch (operation) {
    case DW_OP_nop:
        break;
    case DW_OP_lit0 ... DW_OP_lit31:
        push(evaluation, operation - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_const8s: /* unsigned and signed in turn, of 1, 2, 4 and 8 bytes */
        push_constant(evaluation, 1U << (operation - DW_OP_const1u) / 2,
                      (operation - DW_OP_const1u) % 2);
        break;
    case DW_OP_constu:
    case DW_OP_consts:
        push(evaluation, cursor_leb(code, operation == DW_OP_consts));
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(evaluation, operation - DW_OP_breg0);
        break;
    case DW_OP_bregx:
        push_register(evaluation, cursor_leb(code, false));
        break;
    case DW_OP_deref:
    case DW_OP_deref_size:
        dereference(evaluation, operation == DW_OP_deref ? 8 : cursor_fixed(code, 1));
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(evaluation, peek(evaluation, operation == DW_OP_over));
        break;
    case DW_OP_pick:
        push(evaluation, peek(evaluation, cursor_fixed(code, 1)));
        break;
    case DW_OP_drop:
        pop(evaluation);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        sink_top(evaluation, operation == DW_OP_swap ? 1 : 2);
        break;
    case DW_OP_plus_uconst:
        top = pop(evaluation);
        push(evaluation, top + cursor_leb(code, false));
        break;
    case DW_OP_abs:
    case DW_OP_neg:
        top = pop(evaluation);
        push(evaluation, operation == DW_OP_neg || (int64_t)top < 0 ? -top : top);
        break;
    case DW_OP_not:
        push(evaluation, ~pop(evaluation));
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        branch(evaluation, operation == DW_OP_skip || pop(evaluation));
        break;
    default:
        top = pop(evaluation);
        push(evaluation, combine(operation, pop(evaluation), top, &code->failed));
    }
}

static bool run(struct cfi_frame *frame, const struct cfi_value *value, uint64_t *result)
{
    struct evaluation evaluation = {
        frame, value->expression,
        .code = {value->expression, value->expression + value->expression_size, false}};
    const struct cursor *code = &evaluation.code;
    /* A register's expression starts with the CFA as an operand, and the CFA's own with none. */
    if (frame->known >> CFI_FROM_CFA & 1)
        push(&evaluation, frame->registers[CFI_FROM_CFA]);
    for (unsigned steps = 0; steps < STEPS_MAX && code->at < code->end && !code->failed; steps++)
        step(&evaluation);
    *result = pop(&evaluation);
    return code->at == code->end && !code->failed;
}

bool cfi_evaluate(struct cfi_frame *frame, const struct cfi_value *value, uint64_t *result)
{
    switch (value->how) {
    case CFI_IS:
    case CFI_STORED_AT:
        *result = frame->registers[value->base] + value->offset;
        return frame->known >> value->base & 1 &&
               (value->how == CFI_IS || cfi_load(frame, *result, 8, result));
    case CFI_IS_EXPRESSION:
        return run(frame, value, result);
    case CFI_STORED_AT_EXPRESSION:
        return run(frame, value, result) && cfi_load(frame, *result, 8, result);
    default:
        return false;
    }
}
