/*
 * Workloads for the viewer's page.
 *   viewed story       20 requests that go to a worker. The 13th sleeps for 30 ms
 *   viewed hostile     names that look like markup, escape sequences and formulas
 *   viewed many COUNT  COUNT spans, a multiple of 10, and one more: `stall`, for 5 ms, half way
 *   viewed server      200 threads with names of their own. 40 compute, 150 only wait, and the last
 *                      of ten workers has the one slow request
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <swtrace.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define REQUESTS 20

static int jobs[2];

static __attribute__((noinline)) void crunch(long microseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <
             microseconds);
}

static void *work(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    for (int job; read(jobs[0], &job, sizeof job) > 0;) {
        SWTRACE_SPAN("store");
        SWTRACE_FLOW_IN(job);
        crunch(1000);
        SWTRACE_ASYNC_END("job", job);
    }
    return unused;
}

static int story(void)
{
    pthread_t worker;
    if (pipe(jobs) || pthread_create(&worker, NULL, work, NULL))
        return 1;
    for (int job = 1; job <= REQUESTS; job++) {
        SWTRACE_SPAN("request");
        SWTRACE_COUNTER("served", job);
        SWTRACE_BEGIN("parse");
        crunch(2000);
        SWTRACE_END();
        if (job == 13) {
            SWTRACE_SPAN("nap");
            usleep(30000);
        }
        SWTRACE_EVENT(job, "handed over");
        SWTRACE_ASYNC_BEGIN("job", job);
        SWTRACE_FLOW_OUT(job);
        if (write(jobs[1], &job, sizeof job) < 0)
            return 1;
    }
    close(jobs[1]);
    SWTRACE_BEGIN("unfinished");
    crunch(10000);
    return pthread_join(worker, NULL);
}

static void hostile(void)
{
    prctl(PR_SET_NAME, "=1+<b>1</b>");
    SWTRACE_SPAN("</script><img src=x onerror=alert(1)><!--");
    SWTRACE_BEGIN("it's \"quoted\" \033[31m\xff $(x)");
    SWTRACE_EVENT(1, "a;=SUM(A1)");
    usleep(1000);
    SWTRACE_END();
    SWTRACE_COUNTER("@cmd", -5);
}

static void many(long count)
{
    for (long done = 0; done < count; done += 10) {
        SWTRACE_SPAN("request");
        for (int i = 0; i < 3; i++) {
            SWTRACE_SPAN("query");
            SWTRACE_BEGIN("plan");
            SWTRACE_END();
            SWTRACE_BEGIN("fetch");
            SWTRACE_END();
        }
        if (done == count / 20 * 10) {
            SWTRACE_SPAN("stall");
            usleep(5000);
        }
    }
}

static __attribute__((noinline)) void compress(void)
{
    crunch(8000);
    __asm__ volatile(""); /* or the call would be a jump */
}

static void *serve(void *argument)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    int number = (int)(intptr_t)argument;
    char name[32];
    snprintf(name, sizeof name,
             number < 40    ? "zip-%d"
             : number < 190 ? "idle-%d"
                            : "worker-%d",
             number);
    prctl(PR_SET_NAME, name);
    if (number < 40) {
        compress();
    } else if (number < 190) {
        sleep(1);
    } else {
        usleep(500000);
        pthread_mutex_lock(&turn);
        for (int i = 0; i < 30; i++) {
            SWTRACE_SPAN("request");
            SWTRACE_LABEL(number == 199 && i == 7 ? "GET /report" : "GET /");
            SWTRACE_SPAN("query");
            usleep(number == 199 && i == 7 ? 80000 : 100);
        }
        SWTRACE_EVENT(number, number == 195 ? "cache flushed" : "done");
        pthread_mutex_unlock(&turn);
    }
    return NULL;
}

static void run_server(void)
{
    pthread_t threads[200];
    for (intptr_t i = 0; i < 200; i++)
        pthread_create(&threads[i], NULL, serve, (void *)i);
    for (int i = 0; i < 200; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "story"))
        return story();
    if (argc == 2 && !strcmp(argv[1], "hostile"))
        hostile();
    else if (argc == 2 && !strcmp(argv[1], "server"))
        run_server();
    else if (argc == 3 && !strcmp(argv[1], "many"))
        many(strtol(argv[2], NULL, 10));
    else
        return 2;
    return 0;
}
