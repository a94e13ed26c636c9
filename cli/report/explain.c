#include <stdlib.h>

#include "cli/reading/modeling.h"
#include "cli/report/offenders.h"
#include "post/explain.h"
#include "post/text/escape.h"

#define USUAL_SLOWEST 3
#define MOST_SLOWEST 1000

enum {
    OPTION_SLOWEST = OPTION_MODELING_OWN,
};

static void explain(struct modeling *modeling, const struct subject *subjects, size_t count)
{
    struct reading *reading = &modeling->reading;
    const struct explanation *explanations;
    struct explainer *explainer = explaining_run(modeling, subjects, count, &explanations);
    if (explainer && !explanations_print(&reading->out, reading->format, explanations, count))
        modeling_out_of_memory(modeling);
    explainer_free(explainer);
}

static void say_choice(const struct name *name, const struct shortlists *shortlists)
{
    size_t names = 0;
    for (size_t id = 0; id < shortlists->statistics.count; id++)
        names += !!shortlists->statistics.tallies[id].durations.count;
    char safe[256];
    if (names > 1)
        cli_say("explaining '%s'; --name chooses among the %s names that 'swtrace stats' lists",
                escape_string(safe, sizeof safe, name->text), GROUPED(names));
}

/* The slowest of all may be one that never ended. */
static uint64_t say_left_out(const struct name *name, const struct statistics *statistics)
{
    uint64_t open = 0;
    for (size_t id = 0; id < statistics->count; id++)
        open += !name || name->id == id ? statistics->tallies[id].open : 0;
    if (open)
        cli_say("left out %s interval%s with an unseen start or end; 'swtrace calls' shows %s",
                GROUPED(open), open == 1 ? "" : "s", open == 1 ? "it" : "them");
    return open;
}

static void choose_and_explain(struct modeling *modeling, struct offenders *offenders)
{
    struct shortlists *shortlists = &offenders->shortlists;
    const struct name *offending =
        offenders_announce(offenders, modeling->selection.narrowed || modeling->reading.has_from ||
                                          modeling->reading.has_to);
    const struct name *name = modeling->selection.glob_count ? NULL
                              : offending                    ? offending
                                                             : shortlists_main_name(shortlists);
    struct subject *subjects;
    size_t count = shortlists_choose(shortlists, name, &subjects);
    count = offenders_lead(offenders, &subjects, count);
    if (name)
        say_choice(name, shortlists);
    uint64_t open = say_left_out(name, &shortlists->statistics);
    if (shortlists->failed)
        modeling_out_of_memory(modeling);
    else
        explain(modeling, subjects, count);
    if (!count && !open && !modeling->reading.failed)
        modeling_say_empty(modeling);
    free(subjects);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        FORMAT_OPTION,
        SELECTION_OPTIONS,
        BETWEEN_OPTION,
        {"slowest", required_argument, NULL, OPTION_SLOWEST},
        {0},
    };
    struct offenders offenders = {.shortlists.most = USUAL_SLOWEST};
    struct modeling modeling = {0};
    for (int option; (option = cli_option(argc, argv, "", options)) != -1;) {
        if (option == OPTION_SLOWEST)
            offenders.shortlists.most = cli_count("--slowest", optarg, 1, MOST_SLOWEST);
        else
            modeling_option(&modeling, option, argc, argv);
    }
    struct interval_sink sink = offenders_sink(&offenders);
    if (!modeling_open(&modeling, reading_operand(argc, argv), &sink))
        return STATUS_FAILED;
    offenders.info = modeling.reading.info;
    offenders.shortlists.from = modeling.from;
    if (modeling_run_by_thread(&modeling) && modeling_check_names(&modeling, NULL))
        choose_and_explain(&modeling, &offenders);
    shortlists_free(&offenders.shortlists);
    return modeling_close(&modeling);
}

const struct command command_explain = {
    .name = "explain",
    .run = run,
    .summary = "say why the slowest intervals were slow",
    .usage =
        "swtrace explain [OPTIONS] [FILE]\n\n"
        "Splits the slowest intervals in FILE (default " DEFAULT_TRACE
        ") into running, waiting for\na CPU, blocked and interrupted, and names what made each "
        "slower than the median.\nWithout --name it takes the program's repeated interval "
        "with the most time.\n\n"
        "  --slowest N      how many to explain; default 3, at most 1000\n" BETWEEN_USAGE
            FORMAT_USAGE SELECTION_USAGE,
};
