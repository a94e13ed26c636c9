#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "cli/classic/facility.h"
#include "post/text/output.h"

static int list_counters(void)
{
    printf("%-24s %-8s %10s  %s\n", "COUNTER", "HERE", "COUNT", "COUNTS");
    const struct counter *counter;
    for (int number = 1; (counter = counter_at(number)); number++) {
        int result = counter_check(number, LEVEL_USER);
        printf("%-24s %-8s %10s  %s\n", counter->name,
               !result            ? "yes"
               : result == -EPERM ? "unknown"
                                  : "no",
               GROUPED(counter->period), counter->meaning);
    }
    return STATUS_OK;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"count", required_argument, NULL, 'c'}, FACILITY_OPTION, {0}};
    const char *name = facility_default_name();
    struct profiler profiler = {.cpu = -1, .stacks = true};
    for (int option; (option = cli_option(argc, argv, "c:", options)) != -1;) {
        if (option == 'c')
            profiler.count = cli_count("-c", optarg, 1, INT64_MAX);
        else
            name = optarg;
    }
    const char *counter = cli_operand(argc, argv, NULL);
    if (!counter)
        cli_usage("name a counter; 'swtrace event list' shows them");
    if (!strcasecmp(counter, "list"))
        return list_counters();
    profiler.counter = parse_counter(counter);
    if (!profiler.count)
        profiler.count = counter_at(profiler.counter)->period;
    struct facility *facility = facility_need(name);
    return facility_done(facility, facility_set_profiler(facility, &profiler));
}

const struct command command_event = {"event", run,
                                      "make the profiler tick on a counter, or list the counters",
                                      "swtrace event NAME [-c COUNT]\n"
                                      "       swtrace event list\n\n"
                                      "  -c, --count N    events for each tick; the list shows the "
                                      "default. 'setrate' goes back to time\n" FACILITY_USAGE};
