/*
 * Function hooks from probes on a function's entry and on the instructions that leave it.
 *
 * A call that ends in a jump to another function lasts until that one returns. The stack pointer is
 * the same at the jump, at the next entry and at the last return, so it identifies the frame, under
 * which the jump leaves a note. A jump back to the function's own start leaves a note too, so that
 * the entry is not taken for a new call.
 */
#include "bpf/common.h"
#include "bpf/probes.h"

#define WAITING_MAX 8

struct frame_key {
    uint64_t ids, stack_pointer;
};

struct frame {
    /* Tells the frame from a later one, if an exception or longjmp has left the note behind. */
    uint64_t return_address;
    uint32_t arrival; /* the enum site_exit by which the next entry is reached */
    uint32_t count;
    uint64_t waiting[WAITING_MAX]; /* the functions that end with the frame, outermost first */
};

MAP(LRU_HASH, 0, 4096, sizeof(struct frame_key), sizeof(struct frame)) probed_frames SEC(".maps");

__noinline int write_function(uint64_t ids, uint32_t minor, uint64_t address)
{
    if (gate_open(NRM2_MAJOR_FUNCTION))
        WRITE_HOOK(LANE_KERNEL, ids, NRM2_MAJOR_FUNCTION, minor, address);
    return 0;
}

/* The same with the frame's place, which tells the calls of fibers apart. */
__noinline int write_call(uint64_t ids, uint32_t minor, uint64_t address, uint64_t stack_pointer)
{
    if (gate_open(NRM2_MAJOR_FUNCTION))
        WRITE_HOOK(LANE_KERNEL, ids, NRM2_MAJOR_FUNCTION, minor, address,
                   nrm2_frame(stack_pointer, 0, 0));
    return 0;
}

static __always_inline bool is_taken(const struct pt_regs *registers, int8_t condition)
{
#if defined(__TARGET_ARCH_x86)
    uint64_t flags = registers->flags;
    uint64_t carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    uint64_t sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
    /* In the order of the opcodes, each of which is followed by its opposite. */
    uint64_t holds = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                     parity << 5 | less << 6 | (less | zero) << 7;
    if (condition >= 0)
        return (holds >> (condition >> 1 & 7) ^ condition) & 1;
#endif
    return true;
}

static __always_inline uint64_t return_address(const struct frame_key *key)
{
    uint64_t address = 0;
    bpf_probe_read_user(&address, sizeof address, (const void *)key->stack_pointer);
    return address;
}

static __always_inline struct frame *find_frame(const struct frame_key *key)
{
    struct frame *frame = bpf_map_lookup_elem(&probed_frames, key);
    if (!frame || frame->return_address == return_address(key))
        return frame;
    bpf_map_delete_elem(&probed_frames, key);
    return NULL;
}

static __always_inline void enter(const struct frame_key *key, uint64_t function)
{
    struct frame *frame = find_frame(key);
    uint32_t arrival = frame ? frame->arrival : SITE_STAYS;
    if (frame && frame->count && (arrival == SITE_LOOPS || arrival == SITE_JUMPS_TO_TRACED))
        frame->arrival = SITE_STAYS;
    else if (frame)
        bpf_map_delete_elem(&probed_frames, key);
    /* A function that was jumped to shares the frame of one that is still open. */
    if (arrival == SITE_JUMPS_TO_TRACED)
        write_function(key->ids, NRM2_FUNCTION_ENTRY, function);
    else if (arrival != SITE_LOOPS)
        write_call(key->ids, NRM2_FUNCTION_ENTRY, function, key->stack_pointer);
}

static __always_inline void leave(const struct frame_key *key, uint64_t function)
{
    if (function)
        write_call(key->ids, NRM2_FUNCTION_EXIT, function, key->stack_pointer);
    struct frame *frame = find_frame(key);
    if (!frame)
        return;
    for (int i = WAITING_MAX - 1; i >= 0; i--) {
        if ((uint32_t)i < frame->count)
            write_call(key->ids, NRM2_FUNCTION_EXIT, frame->waiting[i], key->stack_pointer);
    }
    bpf_map_delete_elem(&probed_frames, key);
}

static __always_inline void jump(const struct frame_key *key, uint64_t function, uint32_t exit)
{
    struct frame *frame = find_frame(key);
    if (!frame && function) {
        struct frame fresh = {.return_address = return_address(key)};
        bpf_map_update_elem(&probed_frames, key, &fresh, BPF_ANY);
        frame = bpf_map_lookup_elem(&probed_frames, key);
    }
    uint64_t count = frame ? frame->count : WAITING_MAX;
    if (frame)
        frame->arrival = exit;
    if (!function || exit == SITE_LOOPS)
        return;
    barrier_var(count);
    if (frame && count < WAITING_MAX) {
        frame->waiting[count] = function;
        frame->count = count + 1;
    } else {
        write_function(key->ids, NRM2_FUNCTION_EXIT, function);
    }
}

SEC("uprobe")
int probe_function(struct pt_regs *registers)
{
    KEEP_OWN_STACK(registers);
    struct gate *state = array_at(&gate, 0);
    struct frame_key key = {current_ids(), PT_REGS_SP(registers)};
    if (!state || !in_scope(state, key.ids))
        return 0;
    union function_site site = {bpf_get_attach_cookie(registers)};
    uint64_t function = site.is_traced ? PT_REGS_IP(registers) - site.distance : 0;
    if (site.caller_size && return_address(&key) - function <= site.caller_size)
        return 0;
    if (site.is_entry)
        enter(&key, function);
    if (site.exit == SITE_STAYS || !is_taken(registers, site.condition))
        return 0;
    if (site.exit == SITE_LEAVES)
        leave(&key, function);
    else
        jump(&key, function, site.exit);
    return 0;
}
