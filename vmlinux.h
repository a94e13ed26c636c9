/*
 * The kernel's types, as far as the BPF programs use them. The offsets come from the running
 * kernel's BTF at load time, so a structure lists only the fields in use, in any order.
 */
#ifndef __VMLINUX_H__
#define __VMLINUX_H__

#include <stdbool.h>

typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

enum {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PROG_ARRAY = 3,
    BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_F_NO_PREALLOC = 1,
    BPF_F_MMAPABLE = 1 << 10,
    BPF_F_PRESERVE_ELEMS = 1 << 11,
    BPF_ANY = 0,
};

/* Constants are not in the kernel's BTF. These have not changed since Linux 4.14. */
#define TASK_INTERRUPTIBLE 0x1
#define TASK_STOPPED_OR_TRACED 0xC
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define TS_COMPAT 0x2      /* x86 */
#define TIF_32BIT 0x400000 /* arm64 */
#define NET_RX_SOFTIRQ 3

/* Programs get these two as their context, whose layout is ABI. */
#if defined(__TARGET_ARCH_x86)
struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
    unsigned long ip, cs, flags, sp, ss;
};
struct bpf_perf_event_data {
    struct pt_regs regs;
};
typedef struct pt_regs user_registers;
#define EXECVE 59
#define SIGRETURN 15
#define SIGRETURN_32 173
#elif defined(__TARGET_ARCH_arm64)
struct user_pt_regs {
    __u64 regs[31], sp, pc, pstate;
};
struct pt_regs {
    int syscallno;
} __attribute__((preserve_access_index));
struct bpf_perf_event_data {
    struct user_pt_regs regs;
};
typedef struct user_pt_regs user_registers;
#define EXECVE 221
#define SIGRETURN 139
#define SIGRETURN_32 173
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct timespec64 {
    long long tv_sec;
    long tv_nsec;
};

struct timens_offsets {
    struct timespec64 monotonic;
};

struct time_namespace {
    struct timens_offsets offsets;
};

struct nsproxy {
    struct time_namespace *time_ns;
};

typedef struct {
    int counter;
} atomic_t;

struct super_block {
    __u32 s_dev;
};

struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
};

struct file {
    struct inode *f_inode;
};

struct vm_area_struct {
    unsigned long vm_start, vm_end;
    struct file *vm_file;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task_vma {
    struct bpf_iter_meta *meta;
    struct vm_area_struct *vma;
};

struct signal_struct {
    atomic_t live;
    struct task_struct *group_exec_task;
};

struct mm_struct {
    unsigned long start_stack;
};

struct thread_info {
    unsigned long flags;
    __u32 status;
};

struct thread_struct {
    unsigned long fsbase;
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct task_struct {
    struct thread_info thread_info;
    struct thread_struct thread;
    void *stack;
    struct mm_struct *mm;
    unsigned int flags;
    unsigned int in_execve : 1;
    int pagefault_disabled;
    __u64 self_exec_id;
    struct completion *vfork_done;
    struct sched_entity se;
    unsigned long nvcsw, nivcsw;
    int exit_code;
    int pid, tgid;
    unsigned long long start_time;
    char comm[16];
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct nsproxy *nsproxy;
    struct signal_struct *signal;
};

#pragma clang attribute pop

#endif
