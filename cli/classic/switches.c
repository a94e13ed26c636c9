/* The commands that take nothing but the facility: on, off, suspend, resume, discard and free. */
#include "cli/classic/facility.h"

static const char *name_only(int argc, char **argv)
{
    const char *name = facility_options(argc, argv);
    no_operands(argc, argv);
    return name;
}

static int apply(const char *name, int (*control)(struct facility *))
{
    struct facility *facility = facility_need(name);
    return facility_done(facility, control(facility));
}

static int run_on(int argc, char **argv)
{
    const char *name = name_only(argc, argv);
    return facility_ensure_drain(name) ? STATUS_FAILED : apply(name, facility_on);
}

static int run_off(int argc, char **argv)
{
    struct facility *facility = facility_need(name_only(argc, argv));
    int result = facility_off(facility);
    if (!result)
        saved_name(facility_saved_file(facility), facility_output_name(facility));
    return facility_done(facility, result);
}

static int run_suspend(int argc, char **argv)
{
    return apply(name_only(argc, argv), facility_suspend);
}

static int run_resume(int argc, char **argv)
{
    return apply(name_only(argc, argv), facility_resume);
}

static int run_discard(int argc, char **argv)
{
    return apply(name_only(argc, argv), facility_discard);
}

static int run_free(int argc, char **argv)
{
    const char *name = name_only(argc, argv);
    /* Freeing may complete a file. A damaged facility cannot be opened, yet is freed. */
    struct facility *facility;
    facility_open(name, &facility);
    int result = facility_free(name);
    if (facility && !result)
        saved_name(facility_saved_file(facility), facility_output_name(facility));
    return facility_done(facility, result);
}

#define SWITCH(name, summary)               \
    const struct command command_##name = { \
        #name, run_##name, summary, "swtrace " #name "\n\nWill " summary ".\n\n" FACILITY_USAGE}

SWITCH(on, "start tracing the enabled major codes");
SWITCH(off, "stop tracing, and in cont and wrap mode complete the file");
SWITCH(suspend, "pause tracing, with everything left attached");
SWITCH(resume, "go on after 'suspend'");
SWITCH(discard, "empty the buffers while tracing goes on");
SWITCH(free, "remove the facility and its buffers");
