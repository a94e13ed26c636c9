#include "loader/attach/counters.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loader/common/error.h"
#include "nrm2/nearest.h"

#define HARDWARE(event) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event
#define SOFTWARE(event) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event
#define MISSES(cache)                                                                    \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | \
                            PERF_COUNT_HW_CACHE_RESULT_MISS << 16

/* The periods are primes, which cannot fall in step with a loop. */
static const struct counter counters[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), 2000003, "CPU cycles"},
    {"instructions", "instr", HARDWARE(INSTRUCTIONS), 2000003, "instructions retired"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), 100003,
     "accesses to the last cache level"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), 10007, "misses in the last cache level"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), 400009, "branches retired"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), 10007, "mispredicted branches"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), 2000003, "cycles at the nominal frequency"},
    {"stalled-cycles-frontend", NULL, HARDWARE(STALLED_CYCLES_FRONTEND), 400009,
     "cycles without instructions to issue"},
    {"stalled-cycles-backend", NULL, HARDWARE(STALLED_CYCLES_BACKEND), 400009,
     "cycles without instructions to retire"},
    {"L1-dcache-load-misses", NULL, MISSES(L1D), 100003, "misses in the first data cache"},
    {"L1-icache-load-misses", NULL, MISSES(L1I), 10007, "misses in the first instruction cache"},
    {"dTLB-load-misses", NULL, MISSES(DTLB), 10007, "misses in the data TLB"},
    {"iTLB-load-misses", NULL, MISSES(ITLB), 10007, "misses in the instruction TLB"},
    {"cpu-clock", "task-clock", SOFTWARE(CPU_CLOCK), 1000003, "nanoseconds on a CPU"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), 101, "page faults"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), 101, "page faults served from memory"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), 1, "page faults that read a disk"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), 1, "context switches"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), 1, "moves to another CPU"},
};

const struct counter *counter_at(int number)
{
    return number >= 1 && number <= (int)COUNT_OF(counters) ? &counters[number - 1] : NULL;
}

static bool same_name(const char *typed, const char *known)
{
    for (; known && *known; known++, typed++) {
        if ((*typed == '_' ? '-' : tolower((unsigned char)*typed)) !=
            tolower((unsigned char)*known))
            return false;
    }
    return known && !*typed;
}

int counter_find(const char *name)
{
    struct nearest nearest = {.wrong = name};
    const struct counter *counter;
    for (int number = 1; (counter = counter_at(number)); number++) {
        if (same_name(name, counter->name) || same_name(name, counter->alias))
            return number;
        nearest_offer(&nearest, counter->name);
    }
    return loader_fail(
        EINVAL, "unknown counter '%s'; the nearest are %s, and 'swtrace event list' shows all",
        name, nearest_names(&nearest));
}

struct perf_event_attr counter_event(int number, enum counter_level level)
{
    const struct counter *counter = counter_at(number);
    /* Pinned, because a multiplexed counter would count only part of the time. */
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = counter->type,
        .config = counter->config,
        .pinned = 1,
        .exclude_user = level == LEVEL_KERNEL,
        .exclude_kernel = level == LEVEL_USER,
    };
}

int counter_check(int number, enum counter_level level)
{
    if (!counter_at(number))
        return loader_fail(EINVAL,
                           "%d is no counter; GetPerfCounterEventIdFromName() gives their numbers",
                           number);
    if ((unsigned)level > LEVEL_USER)
        return loader_fail(EINVAL, "%d is none of the TRACE_LEVEL_ values", level);
    struct perf_event_attr event = counter_event(number, level);
    event.disabled = 1;
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0)
        return close(fd);
    if (errno == EACCES || errno == EPERM)
        return loader_fail(EPERM, "the counter %s needs CAP_PERFMON; run with sudo",
                           counter_at(number)->name);
    return loader_fail(ENOTSUP,
                       "this machine has no counter %s, as virtual machines often do not; 'swtrace "
                       "event list' shows those that it has",
                       counter_at(number)->name);
}
