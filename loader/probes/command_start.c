#include "loader/probes/command_start.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "nrm2/util.h"

#define AT_EXEC (SIGTRAP | PTRACE_EVENT_EXEC << 8)
#define AT_CALL (SIGTRAP | 0x80)

/* Returns the child's ptrace stop code, or 0 when the child has ended. */
static int next_stop(pid_t pid)
{
    siginfo_t info;
    if (TEMP_FAILURE_RETRY(waitid(P_PID, pid, &info, WEXITED | WSTOPPED | WNOWAIT)))
        return 0;
    return info.si_code == CLD_TRAPPED ? info.si_status : 0;
}

static long entered_call(pid_t pid)
{
    struct __ptrace_syscall_info info;
    return ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info) > 0 &&
                   info.op == PTRACE_SYSCALL_INFO_ENTRY
               ? (long)info.entry.nr
               : -1;
}

/* Any other call means that the libraries are loaded, and might block for ever. */
static bool is_call_of_linker(long call)
{
    static const long calls[] = {
        SYS_openat, SYS_read,   SYS_pread64,    SYS_fstat,     SYS_newfstatat,
        SYS_statx,  SYS_close,  SYS_mmap,       SYS_munmap,    SYS_mprotect,
        SYS_brk,    SYS_getcwd, SYS_readlinkat, SYS_faccessat, SYS_uname,
#ifdef __x86_64__
        SYS_open,   SYS_stat,   SYS_access,     SYS_readlink,  SYS_arch_prctl,
#endif
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (call == calls[i])
            return true;
    }
    return false;
}

void command_follow_start(pid_t pid, int gate, bool (*is_done)(void *context, pid_t pid),
                          void *context)
{
    bool follows =
        !ptrace(PTRACE_SEIZE, pid, 0L, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD));
    close(gate);
    for (int stop; follows && (stop = next_stop(pid));) {
        long call = stop == AT_CALL ? entered_call(pid) : -1;
        follows = stop == AT_EXEC || (stop == AT_CALL && (call < 0 || is_call_of_linker(call)));
        /* The dynamic linker closes each library when it has mapped it. */
        if ((stop == AT_EXEC || call == SYS_close) && is_done(context, pid))
            follows = false;
        long signal = stop < NSIG ? stop : 0;
        ptrace(follows ? PTRACE_SYSCALL : PTRACE_DETACH, pid, 0L, signal);
    }
}
