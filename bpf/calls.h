/* Which system call a thread is in. */
#pragma once

#include "bpf/common.h"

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

static __always_inline uint32_t call_in_progress(struct task_struct *task)
{
    int32_t number =
        task->flags & PF_KTHREAD ? -1 : call_number((struct pt_regs *)bpf_task_pt_regs(task));
    return number < 0 ? NRM2_NO_CALL : call_code(number, call_is_32_bit(task));
}
