#include "api/classic/session.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>

#include "loader/drain/drain.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int depth; /* the loader forks within a call, which runs the handlers below */
static struct facility_settings next_settings;

struct drain_start {
    struct facility *facility;
    sem_t done;
    int result;
    char message[LOADER_ERROR_MAX];
};

static void lock_session(void)
{
    if (!depth++)
        pthread_mutex_lock(&lock);
}

static void unlock_session(void)
{
    if (!--depth)
        pthread_mutex_unlock(&lock);
}

static void prepare(void)
{
    facility_defaults(&next_settings);
    pthread_atfork(lock_session, unlock_session, unlock_session);
}

struct facility_settings *session_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    lock_session();
    return &next_settings;
}

int session_end(int result)
{
    unlock_session();
    return classic_code(result);
}

int session_open(struct facility **facility)
{
    int result = facility_open(facility_default_name(), facility);
    return result == -ENOENT
               ? loader_fail(ENOENT, "there is no facility '%s' in %s; TraceInit() makes one",
                             facility_default_name(), facility_home())
               : result;
}

int session_status(struct facility_status *status)
{
    struct facility *facility;
    int result = session_open(&facility);
    if (!result)
        result = facility_status(facility, status);
    facility_close(facility);
    return result;
}

static void *run_drain(void *argument)
{
    struct drain_start *start = argument;
    struct facility *facility = start->facility;
    struct drain *drain = NULL;
    pthread_setname_np(pthread_self(), "swtrace-drain");
    start->result = drain_open(facility, NULL, &drain);
    snprintf(start->message, sizeof start->message, "%s", loader_error());
    sem_post(&start->done);
    if (drain)
        drain_run(drain);
    drain_close(drain);
    facility_close(facility);
    return NULL;
}

/* The drain thread blocks all signals, and ends when any process frees the facility. */
int session_ensure_drain(void)
{
    struct drain_start start = {0};
    int result = session_open(&start.facility);
    if (result || !drain_is_needed(start.facility)) {
        facility_close(start.facility);
        return result;
    }
    sigset_t all;
    pthread_attr_t attributes;
    pthread_t thread;
    sigfillset(&all);
    sem_init(&start.done, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int code = pthread_create(&thread, &attributes, run_drain, &start);
    pthread_attr_destroy(&attributes);
    if (code) {
        facility_close(start.facility);
        return loader_fail(code, "cannot start the drain's thread: %m");
    }
    TEMP_FAILURE_RETRY(sem_wait(&start.done));
    return start.result && start.result != -EBUSY ? loader_fail(-start.result, "%s", start.message)
                                                  : 0;
}

int session_create(const struct facility_settings *settings)
{
    struct facility *facility;
    struct facility_settings own = *settings;
    if (!own.invoker.user)
        own.invoker = *invoker_of_process();
    int result = facility_create(facility_default_name(), &own, &facility);
    facility_close(facility);
    if (result == -EEXIST)
        return loader_fail(EEXIST, "facility %s exists already; TraceReset() removes it",
                           facility_default_name());
    if (!result && (result = session_ensure_drain()))
        facility_undo(facility_default_name());
    return result;
}

int session_free(void)
{
    return facility_free(facility_default_name());
}
