/*
 * The direct writer's restartable sequences for x86-64.
 *
 * The kernel restarts a sequence at its abort label if the thread is preempted, migrated or
 * signalled between the labels 1 and 2. The last instruction is the store to the lane's head. So
 * the stores before it either all count or are overwritten by the next writer, and x86 makes them
 * visible to the drain in order.
 */
#pragma once

#include <sys/rseq.h>

#include "api/marker/encode.h"

#define HAVE_DIRECT_WRITER 1

/* A thread's state by its distance from the thread pointer, which the processor adds for free. */
typedef struct thread __seg_fs fast_thread;

INLINE fast_thread *to_fast(struct thread *thread)
{
    return (fast_thread *)((uintptr_t)thread - (uintptr_t)__builtin_thread_pointer());
}

INLINE uint64_t read_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

INLINE uint64_t read_cycles_in_order(void)
{
    __builtin_ia32_lfence();
    return __builtin_ia32_rdtsc();
}

/* Label 4 is the abort handler; the word before it is the signature that glibc registered. */
#define RSEQ_BEGIN                      \
    ".pushsection __rseq_cs, \"aw?\"\n" \
    ".balign 32\n"                      \
    "3: .long 0, 0\n"                   \
    ".quad 1f, 2f - 1f, 4f\n"           \
    ".popsection\n"                     \
    "leaq 3b(%%rip), %%rax\n"           \
    "movq %%rax, 8(%[rseq])\n"          \
    "1:\n"

/* The descriptor is unset on both ways out: the kernel would read it even after a dlclose. */
#define RSEQ_END                             \
    "2: movq $0, 8(%[rseq])\n"               \
    ".pushsection __rseq_failure, \"ax?\"\n" \
    ".byte 0x0f, 0xb9, 0x3d\n"               \
    ".long 0x53053053\n"                     \
    "4: movq $0, 8(%[rseq])\n"               \
    "jmp %l[missed]\n"                       \
    ".popsection\n"

/* A member of the thread's state, in the instructions and among the operands. */
#define OWN(field) "%%fs:%c[" #field "](%[thread])"
#define OWN_OPERAND(field) [field] "i"(offsetof(struct thread, field))

/*
 * Leaves %rax at the hook's address and %rcx at the lane, if this thread wrote the lane's last
 * hook, in the section that it knows. That address is bounded by private state alone, so a spoiled
 * lane cannot make the application store outside the mapping.
 */
#define APPEND_BEGIN                                                                               \
    RSEQ_BEGIN                                                                                     \
    "movl 4(%[rseq]), %%eax\n"                                                                     \
    "cmpl " OWN(cpu) ", %%eax\n"                                                                   \
                     "jne 4f\n"                                                                    \
                     "movq " OWN(                                                                  \
                         lane) ", %%rcx\n"                                                         \
                               "movq (%%rcx), %%rax\n"                                             \
                               "movq " OWN(                                                        \
                                   hash) ", %%r11\n"                                               \
                                         "addq %%rax, %%r11\n"                                     \
                                         "cmpq 8(%%rcx), %%r11\n"                                  \
                                         "jne 4f\n"                                                \
                                         "subq " OWN(                                              \
                                             section_head) ", %%rax\n"                             \
                                                           "cmpq " OWN(                            \
                                                               room) ", %%rax\n"                   \
                                                                     "ja 4f\n"                     \
                                                                     "addq " OWN(                  \
                                                                         section) ", %%rax\n"      \
                                                                                  "movq %[word], " \
                                                                                  "(%%rax)\n"      \
                                                                                  "movq %[time], " \
                                                                                  "8(%%rax)\n"

/* `length` is 0 unless the compiler knows it. */
#define APPEND_END               \
    ".if %c[length]\n"           \
    "addq %[length], 8(%%rcx)\n" \
    "addq %[length], (%%rcx)\n"  \
    ".else\n"                    \
    "movzwl %w[word], %%eax\n"   \
    "addq %%rax, 8(%%rcx)\n"     \
    "addq %%rax, (%%rcx)\n"      \
    ".endif\n" RSEQ_END

#define APPEND_OPERANDS                                                                            \
    [thread] "r"((uintptr_t)thread), [rseq] "r"(thread->rseq), [word] "r"(word), [time] "r"(time), \
        [length] "i"(__builtin_constant_p(word & 0xFFFF) ? word & 0xFFFF : 0), OWN_OPERAND(cpu),   \
        OWN_OPERAND(lane), OWN_OPERAND(hash), OWN_OPERAND(room), OWN_OPERAND(section_head),        \
        OWN_OPERAND(section)

_Static_assert(offsetof(struct lane, head) == 0 && offsetof(struct lane, owner) == 8,
               "the sequences know the lane's layout");

/* The fast path stores whole groups of values; those past the hook's length do not count. */
#define FAST_VALUES 8
#define FAST_LENGTH (NRM2_HOOK_HEADER + 8 * FAST_VALUES)

#define APPEND(stores, ...)                            \
    __asm__ goto(APPEND_BEGIN stores APPEND_END        \
                 :                                     \
                 : APPEND_OPERANDS, __VA_ARGS__        \
                 : "rax", "rcx", "r11", "memory", "cc" \
                 : missed)

INLINE bool append_short(fast_thread *thread, uint64_t word, uint64_t time, uint32_t most,
                         uint64_t first, uint64_t second)
{
    if (__builtin_constant_p(most) && most == 0)
        APPEND("", "i"(0));
    else if (__builtin_constant_p(most) && most == 1)
        APPEND("movq %[first], 16(%%rax)\n", [first] "re"(first));
    else
        APPEND("movq %[first], 16(%%rax)\n"
               "movq %[second], 24(%%rax)\n",
               [first] "re"(first), [second] "re"(second));
    return true;
missed:
    return false;
}

/* Reads FAST_VALUES values, singly, since the caller has just stored them singly. */
INLINE bool append_long(fast_thread *thread, uint64_t word, uint64_t time, const uint64_t *values)
{
    APPEND(".irp at, 0, 8, 16, 24, 32, 40, 48, 56\n"
           "movq \\at(%[values]), %%r11\n"
           "movq %%r11, 16 + \\at(%%rax)\n"
           ".endr\n",
           [values] "r"(values));
    return true;
missed:
    return false;
}

/* Any change to a lane. It happens only if the thread is on `cpu` and the head is still `head`. */
struct change {
    uint64_t cpu;
    struct lane *lane;
    uint64_t head, new_head, new_owner;
    uint64_t *field, value; /* one store to the slot's header */
    char *to;
    const struct piece *pieces, *pieces_end;
};

#define CHANGE(field) [field] "i"(offsetof(struct change, field))

INLINE bool apply_change(struct rseq *rseq, const struct change *change)
{
    __asm__ goto(RSEQ_BEGIN "movl %c[cpu](%[change]), %%eax\n"
                            "cmpl 4(%[rseq]), %%eax\n"
                            "jne 4f\n"
                            "movq %c[lane](%[change]), %%r11\n"
                            "movq %c[head](%[change]), %%rax\n"
                            "cmpq (%%r11), %%rax\n"
                            "jne 4f\n"
                            "movq %c[to](%[change]), %%rdi\n"
                            "movq %c[pieces](%[change]), %%rdx\n"
                            "5: cmpq %c[pieces_end](%[change]), %%rdx\n"
                            "je 7f\n"
                            "movq (%%rdx), %%rsi\n"
                            "movq 8(%%rdx), %%rcx\n"
                            "addq $16, %%rdx\n"
                            "6: subq $1, %%rcx\n"
                            "jb 5b\n"
                            "movq (%%rsi), %%rax\n"
                            "movq %%rax, (%%rdi)\n"
                            "addq $8, %%rsi\n"
                            "addq $8, %%rdi\n"
                            "jmp 6b\n"
                            "7: movq %c[field](%[change]), %%rcx\n"
                            "movq %c[value](%[change]), %%rax\n"
                            "movq %%rax, (%%rcx)\n"
                            "movq %c[new_owner](%[change]), %%rax\n"
                            "movq %%rax, 8(%%r11)\n"
                            "movq %c[new_head](%[change]), %%rax\n"
                            "movq %%rax, (%%r11)\n" RSEQ_END
                 :
                 : [rseq] "r"(rseq), [change] "r"(change), CHANGE(cpu), CHANGE(lane), CHANGE(head),
                   CHANGE(new_head), CHANGE(new_owner), CHANGE(field), CHANGE(value), CHANGE(to),
                   CHANGE(pieces), CHANGE(pieces_end)
                 : "rax", "rcx", "rdx", "rsi", "rdi", "r11", "memory", "cc"
                 : missed);
    return true;
missed:
    return false;
}
