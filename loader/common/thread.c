#include "loader/common/thread.h"

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NICENESS (-15)
#define SLICE_NS 250000

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!code)
        pthread_setname_np(*thread, name);
    return code;
}

/* Since Linux 6.12 a short time slice, which anybody may ask for, gets the CPU on waking. */
void thread_hurry(void)
{
    setpriority(PRIO_PROCESS, 0, NICENESS);
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness;
        uint32_t priority;
        uint64_t slice, unused[2];
    } attributes;
    if (!syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) &&
        attributes.policy == SCHED_OTHER) {
        attributes.slice = SLICE_NS;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}
