/* System calls. */
#include "bpf/calls.h"

#define PATHS 2

struct wide_call {
    uint64_t arguments[ARGUMENTS];
    uint64_t ids, exec_id;
    uint32_t minor, paths;
    int64_t result; /* of an exit */
};

/* Where a path is measured. */
MAP(PERCPU_ARRAY, 0, 1, 4, NRM2_MAX_BUFFER_SIZE + 8) path_room SEC(".maps");

/*
 * Linux 6.1 has too little stack for this. A tracepoint's program never runs twice at once on a
 * CPU.
 */
MAP(PERCPU_ARRAY, 0, 1, 4, sizeof(struct wide_call)) entering SEC(".maps");

/* Threads whose call has a path that was in no resident page at its entry, but is by the exit. */
MAP(LRU_HASH, 0, 1024, 8, sizeof(struct wide_call)) unread_paths SEC(".maps");

/*
 * The text in `path_room` is thrown away, so it does not matter who else writes there: only its
 * length is wanted.
 */
static __always_inline uint64_t path_length(uint64_t address, bool *unread)
{
    void *room = array_at(&path_room, 0);
    long size = room && address
                    ? bpf_probe_read_user_str(room, NRM2_MAX_BUFFER_SIZE + 1, (void *)address)
                    : 1;
    *unread |= size <= 0;
    return size > 0 ? size - 1 : 0;
}

/* Global, so that the verifier checks it once. */
__noinline int store_path(const struct claim *claim, uint64_t offset, uint64_t address,
                          uint64_t size)
{
    return claim ? (int)store_buffer(claim, offset, address, size) : -1;
}

/* Writes an entry or an exit with the call's paths. Returns 1 if one of them could not be read. */
__noinline int write_with_paths(const struct wide_call *call)
{
    if (!call)
        return 0;
    uint64_t addresses[PATHS] = {0};
    uint32_t first = call->paths & -call->paths, second = call->paths & ~first;
#pragma unroll
    for (int i = 0; i < ARGUMENTS; i++) {
        addresses[0] |= call->arguments[i] & -(uint64_t)(first >> i & 1);
        addresses[1] |= call->arguments[i] & -(uint64_t)(second >> i & 1);
    }

    bool unread = false, leaving = call->minor & NRM2_MINOR_EXIT;
    uint64_t sizes[PATHS] = {path_length(addresses[0], &unread),
                             path_length(addresses[1], &unread)};
    uint64_t values = leaving ? 1 : ARGUMENTS, offset = NRM2_HOOK_HEADER + 8 + 8 * values;
    uint64_t length = offset + (second ? 16 : 8) + nrm2_padded(sizes[0]) + nrm2_padded(sizes[1]);
    struct claim claim = {0};
    if (!claim_hook(&claim, LANE_KERNEL, call->ids, NRM2_MAJOR_SYSCALL, length))
        return 0;
    uint64_t *out = claim_at(&claim, 0);
    if (out) {
        out[0] = nrm2_word(length, NRM2_TYPE_MIXED, NRM2_MAJOR_SYSCALL, call->minor);
        out[1] = claim.time;
        out[2] = values;
        if (leaving)
            out[3] = call->result;
        else
            __builtin_memcpy(out + 3, call->arguments, sizeof call->arguments);
        store_path(&claim, offset, addresses[0], sizes[0]);
        if (second)
            store_path(&claim, offset + 8 + nrm2_padded(sizes[0]), addresses[1], sizes[1]);
    }
    lane_commit(&claim);
    return unread;
}

static __always_inline bool is_recorders(const struct gate *state, uint64_t ids, long number)
{
    return runs_recorder(state, ids) && number != EXECVE;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(syscall_enter, struct pt_regs *registers, long number)
{
    struct gate *state = array_at(&gate, 0);
    struct task_struct *task = bpf_get_current_task_btf();
    uint64_t ids = task_ids(task);
    if (!state || !in_scope(state, ids) || is_recorders(state, ids, number))
        return 0;
    bool is_32_bit = call_is_32_bit(task);
    uint64_t index = call_index(number);
    uint8_t open = state->calls[is_32_bit][index];
    struct wide_call *call = open & GATE_WIDE ? array_at(&entering, 0) : NULL;
    if (call) {
        call->ids = ids;
        call->exec_id = task->self_exec_id;
        call->minor = call_code(number, is_32_bit);
        call->paths = state->call_paths[is_32_bit][index];
        read_arguments(call->arguments, registers, is_32_bit);
        if (!call->paths)
            write_words(LANE_KERNEL, ids, NRM2_TYPE_VALUES, NRM2_MAJOR_SYSCALL, call->minor,
                        call->arguments, ARGUMENTS);
        else if (write_with_paths(call))
            bpf_map_update_elem(&unread_paths, &call->ids, call, BPF_ANY);
    } else if (open) {
        write_words(LANE_KERNEL, ids, NRM2_TYPE_VALUES, NRM2_MAJOR_SYSCALL,
                    call_code(number, is_32_bit), NULL, 0);
    }
    return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(syscall_exit, struct pt_regs *registers, long result)
{
    struct gate *state = array_at(&gate, 0);
    struct task_struct *task = bpf_get_current_task_btf();
    uint64_t ids = task_ids(task);
    if (!state || !in_scope(state, ids))
        return 0;
    bool is_32_bit = call_is_32_bit(task);
    /* sigreturn alone has erased its number by now. */
    int32_t number = call_number(registers);
    if (is_recorders(state, ids, number))
        return 0;
    if (number < 0)
        number = is_32_bit ? SIGRETURN_32 : SIGRETURN;
    uint64_t index = call_index(number), key = ids;
    uint8_t open = state->calls[is_32_bit][index];
    uint32_t minor = call_code(number, is_32_bit);
    struct wide_call *call = open & GATE_WIDE && state->call_paths[is_32_bit][index]
                                 ? bpf_map_lookup_elem(&unread_paths, &key)
                                 : NULL;
    /* After an exec the address means nothing. */
    if (call && call->minor == minor && call->exec_id == task->self_exec_id) {
        call->minor |= NRM2_MINOR_EXIT;
        call->result = result;
        write_with_paths(call);
    } else if (open) {
        WRITE_HOOK(LANE_KERNEL, ids, NRM2_MAJOR_SYSCALL, minor | NRM2_MINOR_EXIT, result);
    }
    if (call)
        bpf_map_delete_elem(&unread_paths, &key);
    return 0;
}
