/* What the kinds of planted cause share. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <swtrace.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define REQUESTS 1000
#define NAMED __attribute__((noinline, used))
#define MUST(call) ((call) < 0 ? err(1, "%s", #call) : (void)0)

/* What a right explanation says. */
static struct {
    const char *cause;
    char waited_for[256]; /* empty if there is no such thing */
    char words[512];      /* a regular expression for the sentence */
    pid_t root_tid;       /* 0 if any will do */
} truth;

static int slow_request;
static long delay_us;

#define SET(text, ...) snprintf(text, sizeof(text), __VA_ARGS__)

static inline long microseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Uses that much CPU time in the calling function itself. */
static inline __attribute__((always_inline)) void burn(long duration_us)
{
    long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + duration_us;
    do {
        for (int i = 0; i < 30000; i++)
            __asm__ volatile("");
    } while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end);
}

/* What the thread or process at the root of a planted wait does. */
static NAMED void rebuild_index(void)
{
    burn(delay_us);
}

struct helper {
    const char *name;
    void (*work)(void);
    sem_t started;
    pid_t tid;
    pthread_t thread;
};

static void *run_helper(void *argument)
{
    struct helper *helper = argument;
    prctl(PR_SET_NAME, helper->name);
    helper->tid = gettid();
    sem_post(&helper->started);
    helper->work();
    return NULL;
}

static struct helper *start_thread(const char *name, void (*work)(void))
{
    static struct helper helpers[16], *next = helpers;
    struct helper *helper = next++;
    *helper = (struct helper){.name = name, .work = work};
    sem_init(&helper->started, 0, 0);
    if (pthread_create(&helper->thread, NULL, run_helper, helper))
        errx(1, "cannot start a thread");
    sem_wait(&helper->started);
    return helper;
}

/* The process ends with its parent. */
static pid_t start_process(const char *name, void (*work)(void))
{
    pid_t pid = fork();
    MUST(pid);
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    work();
    _exit(0);
}

/* Makes a file in the current folder, and expects its path. */
static int create_file(const char *name, int flags)
{
    int file = open(name, O_RDWR | O_CREAT | flags, 0644);
    MUST(file);
    char *path = realpath(name, NULL);
    SET(truth.waited_for, "%s", path);
    free(path);
    return file;
}

/* The sentence must have the object, the thread at the root, and the function that that was in. */
static void expect_root(const char *cause, const char *lead, const char *name, pid_t tid)
{
    truth.cause = cause;
    truth.root_tid = tid;
    SET(truth.words, "%s.*%s \\[%d\\].*, which was running in rebuild_index\\(\\)", lead, name,
        tid);
}
