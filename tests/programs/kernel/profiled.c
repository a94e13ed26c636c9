/*
 * Work with a known profile. Times are milliseconds of the thread's own CPU clock, so that they
 * hold on a busy machine.
 *   profiled shares TIME     sixteen(), eight(), four(), two() and one(), in that ratio
 *   profiled sort TIME       main() sorts through libc's qsort()
 *   profiled callers TIME    leaf() under mostly() three times as long as under seldom(), which
 *                            reaches it through ten levels of descend()
 *   profiled threads TIME    as long in a thread named "partner" as in the main one
 *   profiled inlined TIME    inner(), inlined into outer()
 *   profiled faults PAGES    toucher() writes to that many fresh pages
 */
// build: -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND 1000000
#define OWN_FRAME __attribute__((noinline, used))
/* A slice spans several ticks, since a tick may fall either side of each of its ends. */
#define ROUNDS 4
#define SORTED 20000

static long cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

/* Reading that clock is a system call, so it is seldom. `mark` keeps functions from being merged.
 */
#define SPIN(time, mark)                                    \
    for (long end = cpu_time() + (time); cpu_time() < end;) \
        for (int i = 0; i < 800000; i++)                    \
    __asm__ volatile("" ::"r"(i), "r"(mark))

#define SPINNER(name, weight)             \
    OWN_FRAME static void name(long time) \
    {                                     \
        SPIN(time, weight);               \
    }

SPINNER(sixteen, 16)
SPINNER(eight, 8)
SPINNER(four, 4)
SPINNER(two, 2)
SPINNER(one, 1)
SPINNER(leaf, 0)

static void shares(long time)
{
    long slice = time / 31 / ROUNDS;
    for (int round = 0; round < ROUNDS; round++) {
        sixteen(16 * slice);
        eight(8 * slice);
        four(4 * slice);
        two(2 * slice);
        one(slice);
    }
}

OWN_FRAME static void descend(int levels, long time)
{
    if (levels > 1)
        descend(levels - 1, time);
    else
        leaf(time);
    __asm__ volatile("");
}

OWN_FRAME static void mostly(long time)
{
    leaf(time);
}

OWN_FRAME static void seldom(long time)
{
    descend(10, time);
}

__attribute__((always_inline)) static inline void inner(long time)
{
    SPIN(time, 3); /* the hot line */
}

OWN_FRAME static void outer(long time)
{
    inner(time);
}

static void *partner(void *time)
{
    pthread_setname_np(pthread_self(), "partner");
    two(*(long *)time);
    return NULL;
}

static void threads(long time)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, partner, &time))
        errx(1, "cannot start a thread");
    one(time);
    pthread_join(thread, NULL);
}

OWN_FRAME static void toucher(long pages)
{
    long page = sysconf(_SC_PAGESIZE);
    char *memory =
        mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "cannot map memory");
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        ((volatile char *)memory)[i * page] = 1;
}

static int compare(const void *one, const void *other)
{
    uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "arguments: WORK AMOUNT");
    long amount = strtol(argv[2], NULL, 10), time = amount * MILLISECOND;
    if (!strcmp(argv[1], "shares")) {
        shares(time);
    } else if (!strcmp(argv[1], "sort")) {
        static uint32_t numbers[SORTED];
        for (uint32_t next = 1; cpu_time() < time;) {
            for (int i = 0; i < SORTED; i++)
                numbers[i] = next = next * 1664525 + 1013904223;
            qsort(numbers, SORTED, sizeof *numbers, compare);
        }
    } else if (!strcmp(argv[1], "callers")) {
        mostly(time / 4 * 3);
        seldom(time / 4);
    } else if (!strcmp(argv[1], "threads")) {
        threads(time);
    } else if (!strcmp(argv[1], "inlined")) {
        outer(time);
    } else if (!strcmp(argv[1], "faults")) {
        toucher(amount);
    } else {
        errx(2, "no work is called %s", argv[1]);
    }
    return 0;
}
