/*
 * The work is done by a child that shares the caller's memory, as after vfork(), and so costs
 * little to start. Unlike a thread it has timers and signal handlers of its own, and can be killed.
 */
#include "elf/symbols/demangle_apart.h"

#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MICROSECONDS_MAX 100000
#define TIMEOUTS_MAX 20
#define STACK_MAX ((size_t)1 << 30) /* of addresses; only what is touched takes memory */
#define ALIGNMENT 64

struct job {
    void (*work)(void *context);
    void *context;
};

static int run_job(void *argument)
{
    const struct job *job = argument;
    /* Not through libc, where a sanitizer would keep books that the parent shares. */
    uint64_t default_action[4] = {0}, timer_signal = 1ull << (SIGPROF - 1);
    syscall(SYS_rt_sigaction, SIGPROF, default_action, NULL, sizeof timer_signal);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &timer_signal, NULL, sizeof timer_signal);
    syscall(SYS_setitimer, ITIMER_PROF, &(struct itimerval){.it_value = {0, MICROSECONDS_MAX}},
            NULL);
    job->work(job->context);
    return 0;
}

void run_apart(void (*work)(void *context), void *context, size_t stack_size)
{
    static int timeouts;
    if (stack_size > STACK_MAX || __atomic_load_n(&timeouts, __ATOMIC_RELAXED) >= TIMEOUTS_MAX)
        return;
    char *stack = mmap(NULL, stack_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /*
     * The child ends without a signal, so the program's own handling of children does not see it.
     */
    pid_t child = clone(run_job, stack + stack_size / ALIGNMENT * ALIGNMENT,
                        CLONE_VM | CLONE_VFORK | CLONE_FILES, &(struct job){work, context});
    int status;
    if (child > 0 && waitpid(child, &status, __WCLONE) == child && WIFSIGNALED(status))
        __atomic_add_fetch(&timeouts, 1, __ATOMIC_RELAXED);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    munmap(stack, stack_size);
}
