/* What the arguments of system calls are. Each name in these lists stands between spaces. */
#include <stddef.h>
#include <string.h>

#include "nrm2/calls.h"
#include "nrm2/format.h"

/* By their number of arguments, as a 64-bit kernel declares them. */
static const char *const by_count[NRM2_CALL_ARGUMENTS] = {
    " fork getegid geteuid getgid getpgrp getpid getppid gettid getuid inotify_init munlockall"
    " pause restart_syscall rt_sigreturn sched_yield setsid sync uprobe uretprobe vfork vhangup ",
    " acct adjtimex alarm brk chdir chroot close dup epoll_create epoll_create1 eventfd exit"
    " exit_group fchdir fdatasync fsync getpgid getsid inotify_init1 io_destroy iopl"
    " memfd_secret mlockall mq_unlink personality pipe pkey_free rmdir sched_get_priority_max"
    " sched_get_priority_min sched_getscheduler set_tid_address setfsgid setfsuid setgid setuid"
    " shmdt swapoff syncfs sysinfo time timer_delete timer_getoverrun times umask uname unlink"
    " unshare userfaultfd ",
    " access arch_prctl capget capset chmod clock_adjtime clock_getres clock_gettime"
    " clock_settime clone3 creat dup2 eventfd2 fanotify_init fchmod flock fremovexattr fsopen"
    " fstat fstatfs ftruncate getcwd getgroups getitimer getpriority getrlimit getrusage"
    " gettimeofday inotify_rm_watch io_setup io_uring_setup ioprio_get kill"
    " landlock_restrict_self link listen lremovexattr lstat memfd_create mkdir mlock mq_notify"
    " msgget munlock munmap nanosleep pidfd_open pipe2 pivot_root pkey_alloc process_mrelease"
    " removexattr rename rt_sigpending rt_sigsuspend sched_getparam sched_rr_get_interval"
    " sched_setparam set_robust_list setdomainname setgroups sethostname setns setpgid setregid"
    " setreuid setrlimit settimeofday shutdown sigaltstack stat statfs swapon symlink"
    " timer_gettime timerfd_create timerfd_gettime tkill truncate umount2 ustat utime utimes ",
    " accept bind chown close_range connect dup3 execve faccessat fchmodat fchown fcntl"
    " flistxattr fsmount fspick futimesat get_robust_list getcpu getdents getdents64 getpeername"
    " getrandom getresgid getresuid getsockname inotify_add_watch io_cancel io_submit ioctl"
    " ioperm ioprio_set landlock_create_ruleset lchown listxattr llistxattr lseek"
    " lsm_list_modules madvise membarrier mincore mkdirat mknod mlock2 modify_ldt mprotect"
    " mq_getsetattr mseal msgctl msync open open_by_handle_at open_tree pidfd_getfd poll read"
    " readahead readlink readv recvmsg rt_sigqueueinfo sched_getaffinity sched_setaffinity"
    " sched_setattr sched_setscheduler seccomp semget semop sendmsg set_mempolicy setitimer"
    " setpriority setresgid setresuid shmat shmctl shmget signalfd socket symlinkat sysfs syslog"
    " tgkill timer_create unlinkat write writev ",
    " accept4 cachestat clock_nanosleep epoll_ctl epoll_wait faccessat2 fadvise64 fallocate"
    " fchmodat2 fgetxattr futex_requeue futex_wake getxattr io_uring_register landlock_add_rule"
    " lgetxattr listmount lsm_get_self_attr lsm_set_self_attr migrate_pages mknodat mq_open"
    " msgsnd newfstatat openat openat2 pidfd_send_signal pkey_mprotect pread64 prlimit64 ptrace"
    " pwrite64 quotactl quotactl_fd readlinkat reboot removexattrat renameat request_key rseq"
    " rt_sigaction rt_sigprocmask rt_sigtimedwait rt_tgsigqueueinfo sched_getattr semctl"
    " semtimedop sendfile sendmmsg set_mempolicy_home_node signalfd4 socketpair statmount"
    " sync_file_range tee timer_settime timerfd_settime utimensat vmsplice wait4 ",
    " add_key bpf clone execveat fanotify_mark fchownat file_getattr file_setattr fsconfig"
    " fsetxattr futex_waitv get_mempolicy getsockopt io_getevents kcmp keyctl linkat listxattrat"
    " lsetxattr mount mount_setattr move_mount mq_timedreceive mq_timedsend mremap msgrcv"
    " name_to_handle_at open_tree_attr perf_event_open ppoll prctl preadv process_madvise"
    " pwritev recvmmsg remap_file_pages renameat2 select setsockopt setxattr statx waitid ",
};

static const struct {
    unsigned arguments;
    const char *names;
} paths[] = {
    {1u << 0, " access acct chdir chmod chown chown32 chroot creat execve getxattr lchown lchown32"
              " lgetxattr listxattr llistxattr lremovexattr lsetxattr lstat lstat64 mkdir mknod"
              " oldlstat oldstat open readlink removexattr rmdir setxattr stat stat64 statfs"
              " statfs64 swapoff swapon truncate truncate64 umount umount2 unlink uselib utime"
              " utimes "},
    {1u << 1, " execveat faccessat faccessat2 fchmodat fchmodat2 fchownat file_getattr file_setattr"
              " fspick fstatat64 futimesat getxattrat inotify_add_watch listxattrat mkdirat mknodat"
              " mount_setattr name_to_handle_at newfstatat open_tree open_tree_attr openat openat2"
              " quotactl readlinkat removexattrat setxattrat statx unlinkat utimensat"
              " utimensat_time64 "},
    {1u << 0 | 1u << 1, " link mount pivot_root rename symlink "},
    {1u << 0 | 1u << 2, " symlinkat "},
    {1u << 1 | 1u << 3, " linkat move_mount renameat renameat2 "},
};

static const char *const by_wait[] = {
    [NRM2_WAITS_DESCRIPTOR] =
        (" accept accept4 connect fallocate fchmod fchown fdatasync fstat fsync ftruncate getdents"
         " getdents64 ioctl lseek pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead"
         " readv recvfrom recvmmsg recvmsg sendmmsg sendmsg sendto sync_file_range syncfs write"
         " writev "),
    [NRM2_WAITS_SENDFILE] = " sendfile sendfile64 ",
    [NRM2_WAITS_FUTEX] = " futex futex_time64 ",
    [NRM2_WAITS_EPOLL] = " epoll_pwait epoll_pwait2 epoll_wait ",
    [NRM2_WAITS_POLL] = " poll ppoll ppoll_time64 ",
    [NRM2_WAITS_SELECT] = " _newselect pselect6 pselect6_time64 select ",
    [NRM2_WAITS_CHILD] = " vfork wait4 waitid waitpid ",
    [NRM2_WAITS_SLEEP] = " clock_nanosleep clock_nanosleep_time64 nanosleep ",
    [NRM2_WAITS_SIGNAL] = " pause rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64 ",
    [NRM2_WAITS_FILE_LOCK] = " fcntl fcntl64 flock ",
};

static bool is_listed(const char *names, const char *name)
{
    size_t length = strlen(name);

    for (const char *at = strstr(names, name); at; at = strstr(at + 1, name))
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

unsigned nrm2_call_paths(enum nrm2_arch arch, uint32_t call)
{
    const char *name = nrm2_call_name(arch, call);

    if (!name)
        return 0;
    /* Its 64-bit mask takes two arguments of a 32-bit process. */
    if (!strcmp(name, "fanotify_mark"))
        return call & NRM2_CALL_32 ? 1u << 5 : 1u << 4;
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (is_listed(paths[i].names, name))
            return paths[i].arguments;
    return 0;
}

unsigned nrm2_call_arguments(enum nrm2_arch arch, uint32_t call)
{
    /* A 32-bit process passes some arguments in two halves. */
    const char *name = call & NRM2_CALL_32 ? NULL : nrm2_call_name(arch, call);

    for (unsigned count = 0; name && count < NRM2_CALL_ARGUMENTS; count++)
        if (is_listed(by_count[count], name))
            return count;
    return NRM2_CALL_ARGUMENTS;
}

enum nrm2_call_wait nrm2_call_waits(enum nrm2_arch arch, uint32_t call)
{
    const char *name = nrm2_call_name(arch, call);

    /* The oldest select of 32-bit processes has its arguments in memory. */
    if (!name || (call & NRM2_CALL_32 && !strcmp(name, "select")))
        return NRM2_WAITS_OTHER;
    for (size_t wait = NRM2_WAITS_DESCRIPTOR; wait < sizeof by_wait / sizeof *by_wait; wait++)
        if (is_listed(by_wait[wait], name))
            return wait;
    return NRM2_WAITS_OTHER;
}
