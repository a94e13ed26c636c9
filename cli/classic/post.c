/* Performance Inspector's post-processor. */
#include <limits.h>
#include <stdio.h>

#include "cli/report/tprof.h"
#include "post/report/profile_classic.h"

#define SHOW_FILE "post.show"
#define PROFILE_FILE "tprof.out"

static void write_listing(struct reading *reading, char name[PATH_MAX])
{
    if (!reading_output_to(reading, SHOW_FILE))
        return;
    reading_list(reading);
    const char *saved = reading_output_end(reading);
    snprintf(name, PATH_MAX, "%s", saved ?: "");
}

/* Returns the file's name, or NULL. */
static const char *write_profile(struct reading *reading, const struct classic_options *options)
{
    reading_finish(reading);
    if (!reading_output_to(reading, PROFILE_FILE))
        return NULL;
    conclude_profile(reading, profile_print_classic(&reading->out, options, reading->profile,
                                                    reading->info, &reading->kernel));
    return reading_output_end(reading);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"r", required_argument, NULL, 'r'},
        {"show", no_argument, NULL, 's'},
        {"showx", no_argument, NULL, 'x'},
        {"clip", required_argument, NULL, 'c'},
        {"off", no_argument, NULL, 'o'},
        SELECTION_OPTIONS,
        {0},
    };
    struct profile profile = {0};
    struct reading reading = {.profile = &profile};
    struct classic_options classic = {0};
    const char *path = NULL;
    bool show = false;
    for (int option; (option = cli_option(argc, argv, NULL, options)) != -1;) {
        show |= option == 's' || option == 'x';
        if (option == 'r')
            path = optarg;
        else if (option == 'x')
            reading.profile = NULL;
        else if (option == 'c')
            classic.clip = parse_percent("-clip", optarg);
        else if (option == 'o')
            classic.offsets = true;
        else if (option != 's')
            reading_option(&reading, option, optarg);
    }
    if (path && optind < argc)
        cli_usage("unexpected argument '%s'", argv[optind]);
    if (!reading_open(&reading, path ?: reading_operand(argc, argv), NRM2_OPEN_LOSSES))
        return STATUS_FAILED;
    char listing[PATH_MAX] = "";
    if (show)
        write_listing(&reading, listing);
    const char *report =
        reading.profile && !reading.failed ? write_profile(&reading, &classic) : NULL;
    profile_free(&profile);
    int status = reading_close(&reading);
    if (status != STATUS_FAILED)
        cli_say("wrote %s%s%s", report ?: "", report && show ? " and " : "", listing);
    return status;
}

const struct command command_post = {
    .name = "post",
    .run = run,
    .summary = "write the classic reports, " PROFILE_FILE " and " SHOW_FILE,
    .usage = "post [-r FILE] [-show | -showx] [-clip PERCENT] [-off] [-sympath DIRS]\n\n"
             "Writes the profile to " PROFILE_FILE ".\n\n"
             "  -r FILE          the trace (default " DEFAULT_TRACE ", - for standard input)\n"
             "  -show            also list every hook in " SHOW_FILE "\n"
             "  -showx           do only that\n"
             "  -clip PERCENT    leave out rows below this share of all ticks\n"
             "  -off             show the ticks at each offset within a symbol\n" SELECTION_USAGE,
};
