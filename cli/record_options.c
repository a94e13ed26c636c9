#include "cli/record_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/facility.h"
#include "cli/record_events.h"
#include "cli/remote_record.h"
#include "loader/machine.h"

#define DEFAULT_RATE 997 /* not a round number, which could beat with a program's own timers */
#define DEFAULT_LANE (8u << 20)
#define SMALLEST_DEFAULT_LANE (1u << 20)
#define DEFAULT_TOTAL (512u << 20)

static struct record_setting *effective;

static void set_defaults(struct record_options *options)
{
    *options = (struct record_options){0};
    struct facility_settings *settings = &options->settings;
    facility_defaults(settings);
    own_as_invoker(settings);
    settings->private = true;
    settings->whole_machine = false;
    settings->mode = NRM2_MODE_CONT;
    settings->profiler.rate = DEFAULT_RATE;
    uint64_t share = DEFAULT_TOTAL / 2 / machine_cpus();
    settings->lane_size = share > DEFAULT_LANE            ? DEFAULT_LANE
                          : share < SMALLEST_DEFAULT_LANE ? SMALLEST_DEFAULT_LANE
                                                          : share;
}

const struct record_setting *record_effective_settings(void)
{
    return effective;
}

static void read_options(int argc, char **argv)
{
    size_t count = 0, room = 1;
    for (int i = 0; i < argc; i++)
        room += strlen(argv[i]) + 1;
    if (!(effective = calloc(room, sizeof *effective)))
        exit(cli_fail("out of memory"));
    bool on;
    for (const struct record_option *row; (row = record_next_option(argc, argv, &on));) {
        for (size_t i = 0; i < count && !(row->traits & REPEATS); i++) {
            if (effective[i].name == row->name)
                memmove(effective + i, effective + i + 1, (count-- - i) * sizeof *effective);
        }
        if (on)
            effective[count++] = (struct record_setting){row->name, row->argument ? optarg : NULL};
    }
}

static void apply(struct record_options *options, const struct record_setting *setting)
{
    const struct record_option *row = record_table;
    while (row->name != setting->name)
        row++;
    if (remote_takes(row))
        return;
    char *value = setting->value ? strdup(setting->value) : NULL;
    if (setting->value && !value)
        exit(cli_fail("out of memory"));
    row->set(options, value);
}

void record_parse(int argc, char **argv, struct record_options *options)
{
    struct facility_settings *settings = &options->settings;
    set_defaults(options);
    read_options(argc, argv);
    for (const struct record_setting *setting = effective; setting->name; setting++)
        apply(options, setting);
    if (options->rate_given && settings->profiler.counter)
        cli_usage("-F ticks by time and --tprof-event by a counter; -c sets how often that ticks");
    record_settle_events(settings);

    options->command = argv[optind] ? argv + optind : NULL;
    if (settings->pid && settings->whole_machine)
        cli_usage("-p and -a cannot be combined");
    remote_check(options);
    if (!options->command && !settings->pid && !settings->whole_machine && !options->remote.url)
        cli_usage("say what to record: a command, -p PID, or -a for the whole machine");
    if (!strcmp(settings->output, "-") && isatty(STDOUT_FILENO))
        cli_usage("a trace is not text; redirect standard output, or name a file with -o");
    for (int i = optind; i < argc; i++) {
        size_t used = strlen(settings->command);
        snprintf(settings->command + used, sizeof settings->command - used, "%s%s",
                 i > optind ? " " : "", argv[i]);
    }
}
