/*
 * clocked write COUNT          writes hooks, each between two readings of the clock
 * clocked fork COUNT           the same in a child whose clock is 5000 s ahead, without an exec
 * clocked check FILE SECONDS   prints their count, and by how many nanoseconds the worst lies
 *                              outside its readings; the writer's clock was SECONDS ahead
 */
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "nrm2.h"
#include "swtrace.h"

#define MAJOR 0x78

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

/* A hook carries the reading before it, which is also the one after the previous hook. */
static void write_hooks(long count)
{
    for (long i = 0; i < count; i++) {
        SWTRACE_HOOK(MAJOR, 0, now());
        /* Long enough for a thread's own clock to grow old. */
        if (i % 1000 == 999)
            usleep(i / 1000 % 200);
    }
}

static int write_in_shifted_child(long count)
{
    FILE *offsets =
        unshare(CLONE_NEWUSER | CLONE_NEWTIME) ? NULL : fopen("/proc/self/timens_offsets", "w");
    if (!offsets || fputs("monotonic 5000 0\n", offsets) < 0 || fclose(offsets))
        abort();
    if (!fork()) {
        write_hooks(count);
        _exit(0);
    }
    int status;
    return wait(&status) < 0 || status;
}

static int check(const char *path, uint64_t ahead)
{
    struct nrm2_trace *trace = nrm2_open(path, 0, NULL);
    if (!trace)
        return 1;
    int64_t worst = 0;
    uint64_t count = 0, previous = 0;
    for (const struct nrm2_hook *hook; (hook = nrm2_next(trace));) {
        if (hook->major != MAJOR)
            continue;
        uint64_t reading = hook->values[0] - ahead;
        int64_t early = (int64_t)(reading - hook->time), late = (int64_t)(previous - reading);
        worst = early > worst ? early : worst;
        worst = late > worst ? late : worst;
        previous = hook->time;
        count++;
    }
    nrm2_close(trace);
    printf("%" PRIu64 " %" PRId64 "\n", count, worst);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 4)
        return check(argv[2], strtoull(argv[3], NULL, 10) * 1000000000);
    if (*argv[1] == 'f')
        return write_in_shifted_child(strtol(argv[2], NULL, 10));
    write_hooks(strtol(argv[2], NULL, 10));
    return 0;
}
