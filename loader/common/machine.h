/* What recording needs of the machine. Each check fails with the cause and the remedy. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum power {
    POWER_NONE,
    POWER_BPF, /* programs and perf events, but no pins */
    POWER_ALL,
};

enum power machine_power(void);
bool machine_is_administrator(void);
/* The capabilities for POWER_BPF. A user namespace, seccomp or lockdown can still deny BPF. */
bool machine_has_capabilities(void);
bool machine_is_too_old(void);

/*
 * Some kernels take a lock to check a copy from a program's memory into a BPF map. From an
 * interrupt or from within the scheduler, that can hang the machine. The arguments are uname()'s.
 */
bool kernel_copies_unsafely(const char *release, const char *version);
bool machine_copies_unsafely(void);

/* Advice for the user on gaining more privileges. */
const char *machine_remedy(void);

/* For POWER_ALL. */
int machine_check_privileges(void);
int machine_check_proc(void);
int machine_check_btf(void);
int machine_check_uprobes(void);

/* The number of the perf event source for uprobes, or -1. */
int machine_uprobe_type(void);

/* The inode of this process's PID namespace, or 0 for the initial one. */
uint32_t machine_pid_namespace(void);

/* One more than the highest number of a CPU that is or may come online, and of one that is. */
uint32_t machine_cpus(void);
uint32_t machine_online_cpus(void);
