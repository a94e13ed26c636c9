/* Workloads for the flight recorder. Each argument is a step; see main(). */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <swtrace.h>
#include <swtrace/pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static void pause_ms(long ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

/* To the allowed CPU of that rank, counting round. */
static void move_to(int rank)
{
    static cpu_set_t allowed;
    if (!CPU_COUNT(&allowed))
        sched_getaffinity(0, sizeof allowed, &allowed);
    rank %= CPU_COUNT(&allowed);
    int cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || rank--)
        cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void step_fast(long count)
{
    for (long i = 0; i < count; i++) {
        SWTRACE_SPAN("request");
    }
}

/* Requests that do a little work. */
static void step_busy(long count)
{
    for (long i = 0; i < count; i++) {
        SWTRACE_SPAN("request");
        for (volatile int turn = 0; turn < 20; turn++)
            continue;
    }
}

static void step_slow(long ms)
{
    SWTRACE_SPAN("request");
    pause_ms(ms);
}

static void step_other(long ms)
{
    SWTRACE_BEGIN("other");
    pause_ms(ms);
    SWTRACE_END();
}

/* Each request ends on another CPU than it began on. */
static void step_hop(long count)
{
    for (long i = 0; i < count; i++) {
        move_to(0);
        SWTRACE_SPAN("request");
        move_to(1);
    }
}

static void step_hop_slow(long ms)
{
    move_to(0);
    SWTRACE_SPAN("request");
    move_to(1);
    pause_ms(ms);
}

static void *holding_worker(void *ms)
{
    pthread_setname_np(pthread_self(), "compactor");
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(&barrier);
    {
        SWTRACE_SPAN("compact");
        pause_ms(*(long *)ms);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void step_locked(long ms)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, holding_worker, &ms);
    pthread_barrier_wait(&barrier);
    {
        SWTRACE_SPAN("request");
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    pthread_join(thread, NULL);
}

static void *ending_worker(void *ms)
{
    SWTRACE_ASYNC_END("job", 1);
    pause_ms(*(long *)ms);
    SWTRACE_ASYNC_END("job", 2);
    return NULL;
}

static void step_async(long ms)
{
    pthread_t thread;
    SWTRACE_ASYNC_BEGIN("job", 1);
    SWTRACE_ASYNC_BEGIN("job", 2);
    pthread_create(&thread, NULL, ending_worker, &ms);
    pthread_join(thread, NULL);
}

void __cyg_profile_func_enter(void *function, void *caller);
void __cyg_profile_func_exit(void *function, void *caller);

/* Instrumented by hand, since clang has no option that instruments one function alone. */
static __attribute__((noinline)) void load_table(long ms)
{
    __cyg_profile_func_enter(load_table, __builtin_return_address(0));
    pause_ms(ms);
    __cyg_profile_func_exit(load_table, __builtin_return_address(0));
}

static void step_hook(long minor)
{
    SWTRACE_HOOK(0x77, minor);
}

static void step_storm(long count)
{
    while (count--)
        SWTRACE_HOOK(0x77, 1);
}

static void step_ask(long number)
{
    char reason[32];
    snprintf(reason, sizeof reason, "queue\033full %ld", number);
    swtrace_snapshot(reason);
}

static void step_die(long signal)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    SWTRACE_SPAN("dying");
    raise((int)signal);
}

static void step_child_dies(long signal)
{
    if (!fork())
        step_die(signal);
    wait(NULL);
}

/* Children that end with a span and an async interval open. */
static void step_churn(long count)
{
    while (count--) {
        if (!fork()) {
            SWTRACE_ASYNC_BEGIN("job", count);
            SWTRACE_BEGIN("request");
            _exit(0);
        }
        wait(NULL);
    }
}

/* Fills the log of names, slowly enough that none is lost on the way there. */
static void step_rename(long count)
{
    char name[32];
    while (count--) {
        snprintf(name, sizeof name, "renamed-%ld", count % 1000000);
        prctl(PR_SET_NAME, name);
        if (count % 5000 == 0)
            pause_ms(10);
    }
}

/* Makes the file ready.N, and waits for go.N. */
static void step_wait(long number)
{
    char name[32];
    snprintf(name, sizeof name, "ready.%ld", number);
    FILE *ready = fopen(name, "w");
    if (ready)
        fclose(ready);
    char go[32];
    snprintf(go, sizeof go, "go.%ld", number);
    /* A test that fails only removes its folder. */
    while (access(go, F_OK) && !access(name, F_OK))
        pause_ms(5);
}

static void step_hang(long number)
{
    SWTRACE_SPAN("request");
    step_wait(number);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } steps[] = {
        {"fast", step_fast},     {"busy", step_busy},     {"slow", step_slow},
        {"other", step_other},   {"hop", step_hop},       {"hop-slow", step_hop_slow},
        {"async", step_async},   {"locked", step_locked}, {"function", load_table},
        {"hook", step_hook},     {"storm", step_storm},   {"ask", step_ask},
        {"die", step_die},       {"churn", step_churn},   {"child-dies", step_child_dies},
        {"wait", step_wait},     {"hang", step_hang},     {"pause", pause_ms},
        {"rename", step_rename},
    };
    for (int i = 1; i < argc; i++) {
        const char *name = strsep(&argv[i], "=");
        size_t step = 0;
        while (step < sizeof steps / sizeof *steps && strcmp(steps[step].name, name) != 0)
            step++;
        if (step == sizeof steps / sizeof *steps || !argv[i])
            return 2;
        steps[step].run(strtol(argv[i], NULL, 10));
    }
    return 0;
}
