/*
 * Rules for code that has none, such as GMP's assembly, musl, or a stripped Go program. The code is
 * followed from an instruction to a return, with each register's value kept in terms of the
 * registers at the start. At the return, those values are the caller's, and so they are the row.
 */
#include <Zydis/Zydis.h>
#include <stdlib.h>

#include "elf/unwind/cfi.h"

#define INSTRUCTIONS_MAX 2048 /* for one rule; the drain waits meanwhile */
#define SEEN_SLOTS (2 * INSTRUCTIONS_MAX)
#define PATHS_MAX 64
#define STORES_MAX 16
#define WINDOW_SIZE 1024
#define CALLEE_SAVED (1U << UNWIND_BX | 1U << UNWIND_BP | 1U << UNWIND_SP | 0xfU << UNWIND_R12)

/* One way through the code. Values are CFI_IS, CFI_STORED_AT or CFI_LOST. */
struct path {
    uint64_t offset;
    unsigned calls;              /* passed so far; any of them may never return */
    struct cfi_value sp_at_call; /* the highest */
    struct cfi_value registers[UNWIND_IP];
    struct store {
        struct cfi_value address, value;
    } stores[STORES_MAX];
    size_t store_count;
};

struct search {
    struct binary *binary;
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t window_offset, window_size;
    uint8_t window[WINDOW_SIZE];
    uint32_t seen[SEEN_SLOTS]; /* a hash set of offsets plus 1 */
    size_t seen_count, path_count;
    struct path paths[PATHS_MAX]; /* those that wait to be followed */
};

enum outcome {
    GOES_ON,
    RETURNS,
    ENDS, /* or waits for its turn */
};

static const struct cfi_value lost = {.how = CFI_LOST};

static struct cfi_value plus(struct cfi_value value, uint64_t addend)
{
    value.offset += addend;
    return value.how == CFI_IS ? value : lost;
}

static bool is_same(struct cfi_value a, struct cfi_value b)
{
    return a.how == CFI_IS && b.how == CFI_IS && a.base == b.base && a.offset == b.offset;
}

static struct cfi_value load(const struct path *path, struct cfi_value address)
{
    for (size_t i = 0; i < path->store_count; i++)
        if (is_same(path->stores[i].address, address))
            return path->stores[i].value;
    address.how = address.how == CFI_IS ? CFI_STORED_AT : CFI_LOST;
    return address;
}

/* A prologue's stores come first, and only those matter at the return. */
static void store(struct path *path, struct cfi_value address, struct cfi_value value)
{
    size_t i = 0;
    while (i < path->store_count && !is_same(path->stores[i].address, address))
        i++;
    if (address.how != CFI_IS || i == STORES_MAX)
        return;
    path->stores[i] = (struct store){address, value};
    path->store_count += i == path->store_count;
}

/* The general register that `name` is, or is a part of. NULL for any other. */
static struct cfi_value *register_of(struct path *path, ZydisRegister name)
{
    static const uint8_t numbers[] = {UNWIND_AX, UNWIND_CX, UNWIND_DX, UNWIND_BX,
                                      UNWIND_SP, UNWIND_BP, UNWIND_SI, UNWIND_DI};
    unsigned index =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_RAX;
    if (index >= UNWIND_IP)
        return NULL;
    return &path->registers[index < COUNT_OF(numbers) ? numbers[index] : index];
}

static struct cfi_value address_of(struct path *path, const ZydisDecodedOperand *operand)
{
    const struct cfi_value *base = register_of(path, operand->mem.base);
    bool is_plain = base && !operand->mem.index && operand->mem.segment != ZYDIS_REGISTER_FS &&
                    operand->mem.segment != ZYDIS_REGISTER_GS;
    return is_plain ? plus(*base, operand->mem.disp.value) : lost;
}

static struct cfi_value value_of(struct path *path, const ZydisDecodedOperand *operand)
{
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(path, address_of(path, operand));
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return *(register_of(path, operand->reg.value) ?: &lost);
    return lost;
}

static void assign(struct path *path, const ZydisDecodedOperand *operand, struct cfi_value value)
{
    struct cfi_value *target =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_of(path, operand->reg.value) : NULL;
    if (target)
        *target = operand->size == 64 ? value : lost;
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
        store(path, address_of(path, operand), value);
}

static struct cfi_value pop(struct path *path)
{
    struct cfi_value top = path->registers[UNWIND_SP];
    path->registers[UNWIND_SP] = plus(top, 8);
    return load(path, top);
}

/* The effect of an instruction that is no branch. */
static void execute(const struct search *search, struct path *path)
{
    const ZydisDecodedOperand *first = &search->operands[0], *second = &search->operands[1];
    struct cfi_value *sp = &path->registers[UNWIND_SP];
    ZydisMnemonic mnemonic = search->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
        store(path, plus(*sp, -8), value_of(path, first));
        *sp = plus(*sp, -8);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP) {
        assign(path, first, pop(path));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        *sp = path->registers[UNWIND_BP];
        path->registers[UNWIND_BP] = pop(path);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        assign(path, first, value_of(path, second));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        assign(path, first, address_of(path, second));
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        uint64_t amount = second->imm.value.u;
        assign(path, first,
               plus(value_of(path, first), mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
    } else {
        for (size_t i = 0; i < search->instruction.operand_count; i++)
            if (search->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                assign(path, &search->operands[i], lost);
    }
}

static bool is_new(struct search *search, uint64_t offset)
{
    uint32_t key = offset + 1, at = key * 0x9e3779b1U % SEEN_SLOTS;
    while (search->seen[at] && search->seen[at] != key)
        at = (at + 1) % SEEN_SLOTS;
    if (search->seen[at] || search->seen_count == INSTRUCTIONS_MAX)
        return false;
    search->seen[at] = key;
    search->seen_count++;
    return true;
}

static bool decode(struct search *search, uint64_t offset)
{
    uint64_t at = offset - search->window_offset, size = search->binary->size;
    if (at >= search->window_size || search->window_size - at < ZYDIS_MAX_INSTRUCTION_LENGTH) {
        at = 0;
        search->window_offset = offset;
        search->window_size = size - offset < WINDOW_SIZE ? size - offset : WINDOW_SIZE;
        if (!binary_read(search->binary, offset, search->window, search->window_size))
            search->window_size = 0;
    }
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&search->decoder, search->window + at,
                                               search->window_size - at, &search->instruction,
                                               search->operands));
}

static void put_aside(struct search *search, const struct path *path, uint64_t offset)
{
    if (search->path_count < PATHS_MAX) {
        search->paths[search->path_count] = *path;
        search->paths[search->path_count++].offset = offset;
    }
}

/*
 * The path with the fewest calls is the surest. Of such paths, the newest is nearest to a return.
 */
static struct path take_best(struct search *search)
{
    struct path *best = search->paths, *end = search->paths + search->path_count--;
    for (struct path *path = best; path < end; path++)
        best = path->calls <= best->calls ? path : best;
    struct path taken = *best;
    *best = end[-1];
    return taken;
}

/* Whether sp is no higher than it was at some call on the path. */
static bool is_below_call(const struct path *path)
{
    const struct cfi_value *sp = &path->registers[UNWIND_SP], *then = &path->sp_at_call;
    return then->how == CFI_IS && sp->base == then->base &&
           (int64_t)(sp->offset - then->offset) <= 0;
}

static void pass_call(struct path *path)
{
    path->calls++;
    if (path->registers[UNWIND_SP].how == CFI_IS && !is_below_call(path))
        path->sp_at_call = path->registers[UNWIND_SP];
    for (unsigned number = 0; number < UNWIND_IP; number++)
        if (!(CALLEE_SAVED >> number & 1))
            path->registers[number] = lost;
}

static enum outcome follow_one(struct search *search, struct path *path)
{
    const ZydisDecodedInstruction *instruction = &search->instruction;
    const ZydisDecodedOperand *target = &search->operands[0];
    if (!is_new(search, path->offset) || !decode(search, path->offset))
        return ENDS;
    path->offset += instruction->length;
    bool is_direct = instruction->operand_count && target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_RET:
        return instruction->mnemonic == ZYDIS_MNEMONIC_RET ? RETURNS : ENDS;
    case ZYDIS_CATEGORY_CALL:
        pass_call(path);
        put_aside(search, path, path->offset);
        return ENDS;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (is_direct) {
            path->offset += target->imm.value.u;
            return GOES_ON;
        }
        /* A jump through the GOT is a tail call. One through a register may be a switch. */
        return target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RIP
                   ? RETURNS
                   : ENDS;
    case ZYDIS_CATEGORY_COND_BR:
        if (is_direct)
            put_aside(search, path, path->offset + target->imm.value.u);
        return GOES_ON;
    default:
        if (instruction->mnemonic == ZYDIS_MNEMONIC_INT3 ||
            instruction->mnemonic == ZYDIS_MNEMONIC_UD2 ||
            instruction->mnemonic == ZYDIS_MNEMONIC_HLT)
            return ENDS;
        execute(search, path);
        return GOES_ON;
    }
}

static bool make_row(const struct search *search, struct path *path, struct cfi_row *row)
{
    /* That call never returns, and the path has run on into the next function. */
    if (is_below_call(path))
        return false;
    row->registers[UNWIND_IP] = pop(path);
    bool pops_arguments = search->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    row->cfa =
        plus(path->registers[UNWIND_SP], pops_arguments ? search->operands[0].imm.value.u : 0);
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
        struct cfi_value *value = &row->registers[number];
        if (number != UNWIND_IP)
            *value = path->registers[number];
        /* Hand-written callers may count on any register that their callee leaves alone. */
        if (number == UNWIND_SP || is_same(*value, (struct cfi_value){CFI_IS, .base = number}))
            *value = (struct cfi_value){.how = CFI_UNCHANGED};
        else if (number != UNWIND_IP && !(CALLEE_SAVED >> number & 1))
            *value = lost;
    }
    return row->cfa.how == CFI_IS && row->registers[UNWIND_IP].how == CFI_STORED_AT;
}

/* A signal handler returns to `mov $SYS_rt_sigreturn, %rax; syscall`, with sp at a ucontext_t. */
static bool infer_signal_frame(struct binary *binary, uint64_t offset, struct cfi_row *row)
{
    static const uint8_t trampoline[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t saved[] = {UNWIND_R8,  UNWIND_R9,  UNWIND_R10, UNWIND_R11, UNWIND_R12,
                                    UNWIND_R13, UNWIND_R14, UNWIND_R15, UNWIND_DI,  UNWIND_SI,
                                    UNWIND_BP,  UNWIND_BX,  UNWIND_DX,  UNWIND_AX,  UNWIND_CX,
                                    UNWIND_SP,  UNWIND_IP};
    const uint64_t first_saved = 40;
    uint8_t code[sizeof(trampoline)];
    if (!binary_read(binary, offset, code, sizeof(code)) ||
        memcmp(code, trampoline, sizeof(code)) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(saved); i++)
        row->registers[saved[i]] =
            (struct cfi_value){CFI_STORED_AT, UNWIND_SP, .offset = first_saved + 8 * i};
    row->cfa = row->registers[UNWIND_SP];
    return true;
}

enum unwind_kind cfi_infer(struct binary *binary, uint64_t offset, bool is_return_address,
                           struct cfi_row *row)
{
    if (!binary_is_x86_64(binary))
        return UNWIND_NONE;
    if (infer_signal_frame(binary, offset, row))
        return UNWIND_SIGNAL;
    struct search *search = calloc(1, sizeof(*search));
    if (!search)
        return UNWIND_NONE;
    search->binary = binary;
    ZydisDecoderInit(&search->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct path path = {.sp_at_call = lost};
    for (unsigned number = 0; number < UNWIND_IP; number++)
        path.registers[number] = (struct cfi_value){CFI_IS, .base = number};
    if (is_return_address) {
        path.calls = 1;
        path.sp_at_call = path.registers[UNWIND_SP];
    }
    put_aside(search, &path, offset);
    bool found = false;
    while (!found && search->path_count) {
        path = take_best(search);
        enum outcome outcome = GOES_ON;
        while (outcome == GOES_ON)
            outcome = follow_one(search, &path);
        found = outcome == RETURNS && make_row(search, &path, row);
    }
    free(search);
    return found ? UNWIND_CALL : UNWIND_NONE;
}
