#include "cli/record/values.h"

#include <stdio.h>
#include <strings.h>

#include "cli/classic/facility.h"
#include "cli/reading/reading.h"

uint64_t record_positive(const char *what, uint64_t value)
{
    if (!value)
        cli_usage("%s must be above 0", what);
    return value;
}

void record_add_pids(struct record_options *options, char *value)
{
    parse_pids(&options->settings, "-p", value);
}

void record_set_all(struct record_options *options, char *value)
{
    (void)value;
    options->settings.whole_machine = true;
}

void record_set_output(struct record_options *options, char *value)
{
    if (snprintf(options->settings.output, PATH_MAX, "%s", value) >= PATH_MAX)
        cli_usage("the output file's name is too long");
}

void record_set_mode(struct record_options *options, char *value)
{
    options->settings.mode = parse_mode(value);
    options->mode_given = true;
}

void record_set_buffer_size(struct record_options *options, char *value)
{
    options->settings.lane_size = record_positive("-s", cli_size("-s", value));
}

void record_set_section_size(struct record_options *options, char *value)
{
    options->settings.section_size =
        record_positive("--section-size", cli_size("--section-size", value));
}

void record_set_duration(struct record_options *options, char *value)
{
    options->duration = record_positive("-d", cli_time("-d", value));
}

void record_set_rate(struct record_options *options, char *value)
{
    options->settings.profiler.rate = cli_rate("-F", value);
    options->rate_given = true;
}

void record_set_tprof_event(struct record_options *options, char *value)
{
    options->settings.profiler.counter = parse_counter(value);
}

void record_set_count(struct record_options *options, char *value)
{
    options->settings.profiler.count = cli_count("-c", value, 1, INT64_MAX);
}

void record_set_no_stacks(struct record_options *options, char *value)
{
    (void)value;
    options->settings.profiler.stacks = false;
}

void record_set_lane(struct record_options *options, char *value)
{
    options->settings.direct = strcasecmp(value, "usdt") != 0;
    options->insist_on_direct = !strcasecmp(value, "direct");
    if (options->settings.direct && !options->insist_on_direct && strcasecmp(value, "auto") != 0)
        cli_usage("--lane takes auto, direct or usdt, not '%s'", value);
}

void record_set_group(struct record_options *options, char *value)
{
    options->settings.group = parse_group(value);
}

void record_set_quiet(struct record_options *options, char *value)
{
    (void)value;
    options->quiet = true;
}

/* The folders need to exist only where the trace is read. */
void record_check_sympath(struct record_options *options, char *value)
{
    (void)options;
    if (!*value)
        cli_usage("--sympath needs a folder");
}

static void check_symbol_option(int option, char *value)
{
    struct translator_options unused = {0};
    translation_option(&unused, option, value);
    translation_options_free(&unused);
}

void record_check_map(struct record_options *options, char *value)
{
    (void)options;
    check_symbol_option(OPTION_MAP, value);
}

void record_check_maps(struct record_options *options, char *value)
{
    (void)options;
    check_symbol_option(OPTION_MAPS, value);
}
