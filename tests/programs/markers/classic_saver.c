/*
 * classic_saver FILE...: saves a trace of itself under each name and prints each result. Then it
 * says whether its rights, and those of a thread that watched meanwhile, are as they were.
 */
#include <perfutil.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static atomic_bool done, changed;

static void *watch(void *unused)
{
    while (!done)
        changed |= geteuid() || getegid();
    return unused;
}

static void describe(char text[256])
{
    struct rlimit files;
    int death_signal;
    getrlimit(RLIMIT_NOFILE, &files);
    prctl(PR_GET_PDEATHSIG, &death_signal);
    snprintf(text, 256, "%u %u %d %d %d %lu", geteuid(), getegid(), getgroups(0, NULL),
             prctl(PR_GET_DUMPABLE), death_signal, files.rlim_cur);
}

int main(int argc, char **argv)
{
    char before[256], after[256];
    pthread_t thread;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    describe(before);
    if (TraceSetScope(TRACE_SCOPE_PROCESS, 0) || TraceOn() || TraceOff() ||
        pthread_create(&thread, NULL, watch, NULL))
        return 1;
    for (int i = 1; i < argc; i++)
        puts(RcToString(TraceWriteBufferToFile(argv[i])));
    done = true;
    pthread_join(thread, NULL);
    describe(after);
    puts(changed || strcmp(before, after) != 0 ? "changed" : "unchanged");
    return TraceTerminate();
}
