#include "loader/common/machine.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "loader/common/error.h"
#include "loader/common/procfs.h"

#define BTF_FILE "/sys/kernel/btf/vmlinux"
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCu

static bool capable(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    return !syscall(SYS_capget, &header, sets) &&
           sets[capability / 32].effective >> capability % 32 & 1;
}

bool machine_is_too_old(void)
{
    struct utsname host;
    return !uname(&host) && strverscmp(host.release, "6.1") < 0;
}

bool kernel_copies_unsafely(const char *release, const char *version)
{
    static const char *const faulty[][2] = {{"5.19", "6.1.37"}, {"6.2", "6.3.11"}};
    /* Debian's release keeps its first number, and its version has the true one. */
    const char *debian = strstr(version, "Debian ");
    release = debian ? debian + strlen("Debian ") : release;
    for (size_t i = 0; i < COUNT_OF(faulty); i++) {
        if (strverscmp(release, faulty[i][0]) >= 0 && strverscmp(release, faulty[i][1]) < 0)
            return true;
    }
    return false;
}

bool machine_copies_unsafely(void)
{
    struct utsname host;
    return !uname(&host) && kernel_copies_unsafely(host.release, host.version);
}

bool machine_is_administrator(void)
{
    return capable(CAP_SYS_ADMIN);
}

/* Returns 0, or the error with which the kernel refuses the program. */
static int try_program(const struct bpf_insn *code, size_t size)
{
    union bpf_attr request = {.prog_type = BPF_PROG_TYPE_TRACEPOINT,
                              .insn_cnt = size / sizeof *code,
                              .insns = (uintptr_t)code,
                              .license = (uintptr_t) "Dual MIT/GPL"};
    SCOPED_FD fd =
        (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, offsetof(union bpf_attr, log_level));
    return fd < 0 ? errno : 0;
}

enum bpf_access {
    ACCESS_GRANTED,
    ACCESS_REFUSED, /* the process is in a user namespace, or seccomp forbids bpf() */
    ACCESS_ABSENT,  /* the kernel has no such call, or a filter pretends so */
    ACCESS_LOCKED_DOWN,
};

/*
 * Lockdown in confidentiality mode takes away the helper that reads kernel memory, and the verifier
 * then calls the helper unknown. This test also works without securityfs, as in a container.
 */
static enum bpf_access bpf_access(void)
{
    enum {
        SET = BPF_ALU64 | BPF_MOV | BPF_K
    };
    const struct bpf_insn reading[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
        {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
        {.code = SET, .dst_reg = BPF_REG_2, .imm = 8},
        {.code = SET, .dst_reg = BPF_REG_3},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {.code = BPF_JMP | BPF_EXIT}};
    const struct bpf_insn nothing[] = {{.code = SET}, {.code = BPF_JMP | BPF_EXIT}};
    int code = try_program(reading, sizeof reading);
    if (code == EINVAL && !try_program(nothing, sizeof nothing))
        return machine_is_too_old() ? ACCESS_GRANTED : ACCESS_LOCKED_DOWN;
    return code == ENOSYS                    ? ACCESS_ABSENT
           : code == EPERM || code == EACCES ? ACCESS_REFUSED
                                             : ACCESS_GRANTED;
}

bool machine_has_capabilities(void)
{
    return capable(CAP_SYS_ADMIN) || (capable(CAP_BPF) && capable(CAP_PERFMON));
}

/* At their default perf_event_paranoid, Debian's and Ubuntu's kernels require CAP_SYS_ADMIN. */
static bool perf_is_refused(void)
{
    struct perf_event_attr event = {
        .size = sizeof event, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    SCOPED_FD fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 && errno == EACCES;
}

/* CAP_SYS_ADMIN includes CAP_BPF and CAP_PERFMON, and is needed to mount a bpffs. */
enum power machine_power(void)
{
    enum power power = capable(CAP_SYS_ADMIN)                     ? POWER_ALL
                       : capable(CAP_BPF) && capable(CAP_PERFMON) ? POWER_BPF
                                                                  : POWER_NONE;
    bool refused =
        power && (bpf_access() != ACCESS_GRANTED || (power == POWER_BPF && perf_is_refused()));
    return refused ? POWER_NONE : power;
}

const char *machine_remedy(void)
{
    enum bpf_access access = machine_has_capabilities() ? bpf_access() : ACCESS_GRANTED;
    if (access == ACCESS_LOCKED_DOWN)
        return "boot with lockdown=integrity: kernel lockdown in confidentiality mode keeps BPF "
               "from reading the kernel's memory";
    if (access == ACCESS_ABSENT)
        return "use a kernel built with CONFIG_BPF_SYSCALL, outside any sandbox that hides bpf()";
    if (capable(CAP_SYS_ADMIN) || access == ACCESS_REFUSED)
        return "record from the host, or outside any user namespace and seccomp filter";
    if (capable(CAP_BPF) && capable(CAP_PERFMON) && perf_is_refused())
        return "set kernel.perf_event_paranoid to 2, or run it with sudo";
    return geteuid() ? "run it with sudo"
                     : "record from the host, or give the container more capabilities";
}

int machine_check_privileges(void)
{
    if (machine_power() == POWER_ALL)
        return 0;
    if (capable(CAP_SYS_ADMIN))
        return loader_fail(EPERM, "the kernel does not let this process use BPF; %s",
                           machine_remedy());
    return loader_fail(EPERM, "this needs %s%sCAP_SYS_ADMIN, which the process lacks; %s",
                       capable(CAP_BPF) ? "" : "CAP_BPF, ",
                       capable(CAP_PERFMON) ? "" : "CAP_PERFMON, ", machine_remedy());
}

int machine_check_proc(void)
{
    char self[32] = "";
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return 0;
    return loader_fail(
        ENOTSUP,
        "/proc does not show this PID namespace; mount its own, as 'unshare --mount-proc' does");
}

int machine_check_btf(void)
{
    struct stat file;
    if (!stat(BTF_FILE, &file) && file.st_size)
        return 0;
    return loader_fail(ENOTSUP, "the kernel offers no BTF at " BTF_FILE "; mount /sys, or boot a "
                                "kernel built with CONFIG_DEBUG_INFO_BTF, as distributions' are");
}

/* Cached, so that a later lack of descriptors does not look like a kernel without uprobes. */
int machine_uprobe_type(void)
{
    static _Atomic int type = -1;
    if (type < 0)
        type = (int)read_number("", "/sys/bus/event_source/devices/uprobe/type");
    return type;
}

int machine_check_uprobes(void)
{
    if (machine_uprobe_type() >= 0)
        return 0;
    return loader_fail(ENOTSUP, "application hooks need uprobes, which this kernel lacks; boot one "
                                "built with CONFIG_UPROBE_EVENTS");
}

uint32_t machine_pid_namespace(void)
{
    struct stat file;
    return stat("/proc/self/ns/pid", &file) || file.st_ino == INITIAL_PID_NAMESPACE ? 0
                                                                                    : file.st_ino;
}

/* The highest number counts, not how many there are: the list may have gaps. */
static uint32_t count_cpus(const char *which)
{
    char list[4096];
    if (!read_text(list, sizeof list, "/sys/devices/system/cpu/%s", which))
        return sysconf(_SC_NPROCESSORS_CONF);
    const char *last = list + strlen(list);
    while (last > list && last[-1] != '-' && last[-1] != ',')
        last--;
    return strtoul(last, NULL, 10) + 1;
}

uint32_t machine_cpus(void)
{
    return count_cpus("possible");
}

uint32_t machine_online_cpus(void)
{
    return count_cpus("online");
}
