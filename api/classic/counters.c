/* The classic calls that set the profiler and the metrics. */
#include <errno.h>
#include <string.h>

#include "api/classic/session.h"
#include "api/perfutil.h"

_Static_assert(TRACE_LEVEL_KERNEL == LEVEL_KERNEL && TRACE_LEVEL_USER == LEVEL_USER,
               "one numbering");

int GetPerfCounterEventIdFromName(const char *name)
{
    int number = name ? counter_find(name) : -1;
    return number < 0 ? -1 : number;
}

int TraceGetMaxNumberOfMetrics(void)
{
    return METRICS_MAX;
}

/* Without a facility, the setting is checked and kept for the next TraceInit(). */
static int set_profiler(struct profiler profiler)
{
    struct facility_settings *settings = session_begin();
    struct facility *facility;
    int result = session_open(&facility);
    if (!result)
        result = facility_set_profiler(facility, &profiler);
    else if (result == -ENOENT)
        result = facility_check_profiler(&profiler);
    facility_close(facility);
    if (!result)
        settings->profiler = profiler;
    return session_end(result);
}

int SetProfilerRate(UINT32 ticks_per_second)
{
    struct facility_settings defaults;
    facility_defaults(&defaults);
    if (ticks_per_second)
        defaults.profiler.rate = ticks_per_second;
    return set_profiler(defaults.profiler);
}

int TraceSetTprofEvent(int cpu, int event, int count, int level)
{
    int result = count < 0 ? loader_fail(EINVAL, "a count cannot be negative, as %d is", count)
                           : counter_check(event, level);
    if (result)
        return classic_code(result);
    return set_profiler(
        (struct profiler){.counter = event,
                          .count = count ? (uint64_t)count : counter_at(event)->period,
                          .level = level,
                          .cpu = cpu,
                          .stacks = true});
}

/* Takes the session's lock, and returns the current metrics. */
static struct metrics begin_metrics(struct facility_settings **settings)
{
    struct facility_status status;
    *settings = session_begin();
    return session_status(&status) ? (*settings)->metrics : status.settings.metrics;
}

static int end_metrics(struct facility_settings *settings, const struct metrics *metrics)
{
    struct facility *facility;
    int result = session_open(&facility);
    if (!result)
        result = facility_set_metrics(facility, metrics);
    else if (result == -ENOENT)
        result = facility_check_metrics(metrics);
    facility_close(facility);
    if (!result)
        settings->metrics = *metrics;
    return session_end(result);
}

int TraceSetMetrics(int count, const int events[], int level)
{
    if (count < 0 || count > METRICS_MAX || (count && !events))
        return classic_code(
            loader_fail(EINVAL, "TraceSetMetrics takes 0 to %d counters", METRICS_MAX));
    struct facility_settings *settings;
    struct metrics metrics = {
        .count = count, .level = level, .majors = begin_metrics(&settings).majors};
    if (count)
        memcpy(metrics.counters, events, count * sizeof *events);
    return end_metrics(settings, &metrics);
}

static int allow(int major, bool allowed)
{
    struct nrm2_majors named;
    int result = classic_majors(major, &named);
    if (result)
        return classic_code(result);
    struct facility_settings *settings;
    struct metrics metrics = begin_metrics(&settings);
    for (unsigned code = 0; code < NRM2_MAJORS; code++) {
        if (named.has[code])
            metrics.majors.has[code] = allowed;
    }
    return end_metrics(settings, &metrics);
}

int TraceAllowMultiMetric(int major)
{
    return allow(major, true);
}

int TraceDisallowMultiMetric(int major)
{
    return allow(major, false);
}
