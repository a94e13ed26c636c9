/* The loader's own threads. They may run in somebody's program, so they never take a signal. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* Returns 0 or an errno. */
static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                               void *context)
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
