/*
 * A small server in which six requests of a thousand are slow, each for another reason:
 *     cc -D_GNU_SOURCE -O2 -g slow.c $(pkg-config --cflags --libs swtrace) -o slow
 *     sudo swtrace record -- ./slow
 *     swtrace explain --slowest 6
 *
 * With arguments, only the causes that they name are planted: lock, sleep, pipe, cpu, faults or
 * function. The program prints the request that each hit, and the thread that is to blame.
 */
#include <err.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <swtrace.h>
#include <swtrace/pthread.h>

#define REQUESTS 1000
#define USUAL_US 20
#define SLOW_US 20000
#define NOINLINE __attribute__((noinline))

enum cause {
    LOCK,
    SLEEP,
    PIPE,
    CPU,
    FAULTS,
    FUNCTION,
    NONE
};
static const char *const causes[] = {"lock", "sleep", "pipe", "cpu", "faults", "function"};

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static sem_t compaction_due, compaction_begun, backup_due;
static atomic_bool backing_up, table_wanted;
static int questions[2], answers[2];
static pid_t blamed[NONE];

static long cpu_time_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Inlined, so that the samples fall into its callers. */
static inline __attribute__((always_inline)) void work(long microseconds)
{
    for (long end = cpu_time_us() + microseconds; cpu_time_us() < end;) {
        for (volatile int i = 0; i < 5000; i++)
            continue;
    }
}

static NOINLINE void compact(void)
{
    SWTRACE_SPAN("compact");
    while (!table_wanted)
        sched_yield();
    work(SLOW_US);
}

static void *compactor(void *unused)
{
    prctl(PR_SET_NAME, "compactor");
    blamed[LOCK] = gettid();
    sem_wait(&compaction_due);
    pthread_mutex_lock(&table);
    sem_post(&compaction_begun);
    compact();
    pthread_mutex_unlock(&table);
    return unused;
}

static void *backup(void *unused)
{
    prctl(PR_SET_NAME, "backup");
    blamed[CPU] = gettid();
    sem_wait(&backup_due);
    SWTRACE_SPAN("compress");
    work(SLOW_US);
    backing_up = false;
    return unused;
}

static NOINLINE void scan_index(void)
{
    work(SLOW_US);
}

static void serve_lookups(void)
{
    prctl(PR_SET_NAME, "database");
    close(questions[1]);
    for (char slow; read(questions[0], &slow, 1) == 1;) {
        if (slow)
            scan_index();
        if (write(answers[1], &slow, 1) != 1)
            break;
    }
}

static NOINLINE void validate_utf8(void)
{
    work(SLOW_US + 1);
}

static NOINLINE void grow_cache(void)
{
    const size_t size = 1 << 20;
    char *cache = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (cache == MAP_FAILED)
        err(1, "mmap");
    for (long end = cpu_time_us() + SLOW_US; cpu_time_us() < end;) {
        for (size_t at = 0; at < size; at += 4096)
            ((volatile char *)cache)[at] = 1;
        madvise(cache, size, MADV_DONTNEED);
    }
    munmap(cache, size);
}

static NOINLINE void parse(enum cause cause)
{
    SWTRACE_SPAN("parse");
    work(USUAL_US);
    if (cause == FUNCTION)
        validate_utf8();
}

static NOINLINE void look_up(enum cause cause)
{
    SWTRACE_SPAN("lookup");
    char slow = cause == PIPE;
    if (write(questions[1], &slow, 1) != 1 || read(answers[0], &slow, 1) != 1)
        errx(1, "the database has gone");
}

static NOINLINE void store(enum cause cause)
{
    SWTRACE_SPAN("store");
    table_wanted = cause == LOCK;
    pthread_mutex_lock(&table);
    if (cause == FAULTS)
        grow_cache();
    pthread_mutex_unlock(&table);
}

static NOINLINE void reply(enum cause cause)
{
    SWTRACE_SPAN("reply");
    if (cause == SLEEP)
        usleep(SLOW_US);
    if (cause == CPU) {
        backing_up = true;
        sem_post(&backup_due);
        while (backing_up)
            sched_yield();
    }
}

static NOINLINE void handle(enum cause cause)
{
    SWTRACE_SPAN("request");
    parse(cause);
    store(cause);
    look_up(cause);
    reply(cause);
}

/* So that the backup competes with the server, however many CPUs there are. */
static void stay_on_this_cpu(void)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    if (sched_setaffinity(0, sizeof set, &set))
        err(1, "sched_setaffinity");
}

static unsigned chosen_causes(char **words)
{
    unsigned chosen = 0;
    for (; *words; words++) {
        enum cause cause = 0;
        while (cause < NONE && strcmp(*words, causes[cause]) != 0)
            cause++;
        if (cause == NONE)
            errx(2, "'%s' is not one of lock, sleep, pipe, cpu, faults and function", *words);
        chosen |= 1u << cause;
    }
    return chosen ? chosen : ~0u;
}

int main(int argc, char **argv)
{
    unsigned chosen = chosen_causes(argv + (argc > 0));
    stay_on_this_cpu();
    if (pipe(questions) || pipe(answers) || (blamed[PIPE] = fork()) < 0)
        err(1, "cannot start the database");
    if (!blamed[PIPE]) {
        serve_lookups();
        return 0;
    }
    prctl(PR_SET_NAME, "server");
    blamed[SLEEP] = blamed[FAULTS] = blamed[FUNCTION] = gettid();
    sem_init(&compaction_due, 0, 0);
    sem_init(&compaction_begun, 0, 0);
    sem_init(&backup_due, 0, 0);
    pthread_t thread;
    if (pthread_create(&thread, NULL, compactor, NULL))
        errx(1, "cannot start the compactor");
    if (pthread_create(&thread, NULL, backup, NULL))
        errx(1, "cannot start the backup");

    for (int request = 1; request <= REQUESTS; request++) {
        enum cause cause = request % 150 ? NONE : request / 150 - 1;
        if (!(chosen >> cause & 1))
            cause = NONE;
        if (cause == LOCK) {
            sem_post(&compaction_due);
            sem_wait(&compaction_begun);
        }
        handle(cause);
        if (cause != NONE)
            printf("%s: request %d, thread %d\n", causes[cause], request, blamed[cause]);
    }
    close(questions[1]);
    wait(NULL);
    return 0;
}
