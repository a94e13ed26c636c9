#include "cli/classic/facility.h"

static int run(int argc, char **argv)
{
    const char *name = facility_options(argc, argv), *text = cli_operand(argc, argv, NULL);
    if (!text)
        cli_usage("setrate needs a number of ticks a second");
    uint32_t rate = cli_rate("setrate", text);
    struct facility *facility = facility_need(name);
    struct profiler profiler = {.rate = rate, .cpu = -1, .stacks = true};
    return facility_done(facility, facility_set_profiler(facility, &profiler));
}

const struct command command_setrate = {
    "setrate", run, "set the profiler's ticks a second",
    "swtrace setrate N\n\nThe default is 100.\n\n" FACILITY_USAGE};
