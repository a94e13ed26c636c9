/* Which system call a thread is in, and with which arguments. */
#pragma once

#include "bpf/common.h"

#define ARGUMENTS 6

#if defined(__TARGET_ARCH_x86)

static __always_inline bool call_is_32_bit(const struct task_struct *task)
{
    return task->thread_info.status & TS_COMPAT;
}

/* Negative when the thread entered the kernel by an interrupt or a fault. */
static __always_inline int32_t call_number(const struct pt_regs *registers)
{
    return (int32_t)registers->orig_ax;
}

#else

static __always_inline bool call_is_32_bit(const struct task_struct *task)
{
    return task->thread_info.flags & TIF_32BIT;
}

static __always_inline int32_t call_number(const struct pt_regs *registers)
{
    return registers->syscallno;
}

#endif

/* As a minor code. */
static __always_inline uint32_t call_code(uint64_t number, bool is_32_bit)
{
    return (number < NRM2_CALL_32 ? number : NRM2_CALL_32 - 1) | (is_32_bit ? NRM2_CALL_32 : 0);
}

static __always_inline struct pt_regs *registers_of(struct task_struct *task)
{
    return (struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline uint32_t call_in_progress(struct task_struct *task,
                                                 const struct pt_regs *registers)
{
    int32_t number = task->flags & PF_KTHREAD ? -1 : call_number(registers);
    return number < 0 ? NRM2_NO_CALL : call_code(number, call_is_32_bit(task));
}

static __always_inline uint64_t call_index(uint64_t number)
{
    barrier_var(number);
    return number < CALLS ? number : CALLS - 1;
}

static __always_inline uint64_t either(bool first, uint64_t a, uint64_t b)
{
    return first ? a : b;
}

static __always_inline void read_arguments(uint64_t *to, const struct pt_regs *from, bool is_32_bit)
{
#if defined(__TARGET_ARCH_x86)
    /*
     * All registers are loaded: the verifier wants each load from the registers at one fixed
     * offset.
     */
    uint64_t di = READ_ONCE(from->di), si = READ_ONCE(from->si);
    to[0] = either(is_32_bit, READ_ONCE(from->bx), di);
    to[1] = either(is_32_bit, READ_ONCE(from->cx), si);
    to[2] = from->dx;
    to[3] = either(is_32_bit, si, READ_ONCE(from->r10));
    to[4] = either(is_32_bit, di, READ_ONCE(from->r8));
    to[5] = either(is_32_bit, READ_ONCE(from->bp), READ_ONCE(from->r9));
#else
    bpf_probe_read_kernel(to, sizeof(uint64_t) * ARGUMENTS, from);
    to[0] = from->orig_x0;
#endif
#pragma unroll
    for (int i = 0; i < ARGUMENTS; i++)
        to[i] &= is_32_bit ? UINT32_MAX : UINT64_MAX;
}
