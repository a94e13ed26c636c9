/* The classic calls that switch tracing, save it and ask about it. */
#include <errno.h>
#include <stdio.h>

#include "api/classic/session.h"
#include "api/perfutil.h"

static int finish(struct facility *facility, int result)
{
    facility_close(facility);
    return session_end(result);
}

static int control(int (*action)(struct facility *))
{
    struct facility *facility;
    session_begin();
    int result = session_open(&facility);
    return finish(facility, result ?: action(facility));
}

int TraceOn(void)
{
    const struct facility_settings *settings = session_begin();
    int result = session_ensure_drain();
    if (result == -ENOENT)
        result = session_create(settings);
    result = session_end(result);
    return result ?: control(facility_on);
}

/* Only an error code can tell the program that its trace was saved under another name. */
static int check_name(const struct facility *facility, const char *asked)
{
    const struct outfile *file = facility_saved_file(facility);
    char news[OUTFILE_NEWS_MAX];
    return outfile_is_elsewhere(file) ? loader_fail(EEXIST, "%s", outfile_news(file, asked, news))
                                      : 0;
}

static int turn_off(struct facility *facility)
{
    int result = facility_off(facility);
    return result ?: check_name(facility, facility_output_name(facility));
}

int TraceOff(void)
{
    return control(turn_off);
}

int TraceSuspend(void)
{
    return control(facility_suspend);
}

int TraceResume(void)
{
    return control(facility_resume);
}

int TraceDiscard(void)
{
    return control(facility_discard);
}

int TraceWriteBufferToFile(const char *name)
{
    struct facility *facility;
    session_begin();
    int result = session_open(&facility);
    name = name ?: "swtrace.nrm2";
    if (!result && !(result = facility_save(facility, name)))
        result = check_name(facility, name);
    return finish(facility, result);
}

int classic_majors(int major, struct nrm2_majors *majors)
{
    if (major < 0 || major >= NRM2_MAJORS)
        return loader_fail(EINVAL, "%d is no major code; they run up to 255", major);
    char number[16];
    snprintf(number, sizeof number, "%d", major);
    *majors = (struct nrm2_majors){0};
    events_name_codes(majors, major ? number : "all");
    return 0;
}

static int change_major(int major, bool enable)
{
    struct nrm2_majors majors;
    struct facility *facility = NULL;
    session_begin();
    int result = classic_majors(major, &majors);
    if (!result)
        result = session_open(&facility);
    return finish(facility, result ?: facility_enable(facility, &majors, enable));
}

int TraceEnable(int major)
{
    return change_major(major, true);
}

int TraceDisable(int major)
{
    return change_major(major, false);
}

/* Without a facility, tracing is off and the settings are those of the next TraceInit(). */
static void ask(struct facility_status *status)
{
    const struct facility_settings *settings = session_begin();
    if (session_status(status))
        *status = (struct facility_status){.settings = *settings};
    session_end(0);
}

int TraceQueryMajor(int major)
{
    struct facility_status status;
    ask(&status);
    bool enabled = major > 0 && major < NRM2_MAJORS && status.settings.majors.has[major];
    if (!enabled)
        return MAJOR_NOT_ENABLED;
    return status.settings.metrics.majors.has[major] ? MAJOR_ENABLED_MM : MAJOR_ENABLED_NOMM;
}

int IsTraceOn(void)
{
    struct facility_status status;
    ask(&status);
    return status.state != NRM2_STATE_OFF;
}

int IsTraceActive(void)
{
    struct facility_status status;
    ask(&status);
    return status.state == NRM2_STATE_ON;
}

int IsContMode(void)
{
    struct facility_status status;
    ask(&status);
    return status.settings.mode == NRM2_MODE_CONT;
}

int IsWrapMode(void)
{
    struct facility_status status;
    ask(&status);
    return status.settings.mode == NRM2_MODE_WRAP;
}

int TraceGetIntervalId(void)
{
    struct facility_status status;
    ask(&status);
    return (int)status.interval_id;
}
