#include "cli/report/tprof.h"

#include <stdlib.h>

#include "post/report/profile_rows.h"

/* Without this default for --clip, a tree in text is mostly paths with a tick or two. */
#define TREE_CLIP 0.5

enum {
    BY = OPTION_OWN,
    TREE,
    CALLERS,
    FOCUS,
    INLINE,
    SORT,
    CLIP
};

double parse_percent(const char *what, const char *text)
{
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double percent = strtod(text, &end);
    if (!digits || end != text + digits || (*end && strcmp(end, "%") != 0) || percent > 100)
        cli_usage("%s takes a percentage from 0 to 100, such as 0.5, not '%s'", what, text);
    return percent;
}

void conclude_profile(struct reading *reading, bool printed)
{
    if (!printed) {
        cli_say("cannot profile %s: out of memory; select a part with --pid, --from or --to",
                reading->name);
        reading->failed = true;
    } else if (!reading->profile->ticks && reading_is_narrowed(reading)) {
        cli_say("no profiler ticks of %s match the selection", reading->name);
    } else if (!reading->profile->ticks) {
        cli_say("%s has no profiler ticks: tprof was not among its events, the recorder lacked "
                "root, or the program ran too briefly for the rate",
                reading->name);
    }
}

static void apply(struct profile_table *table, int option, const char *value)
{
    switch (option) {
    case BY:
        table->query.unit = cli_choice("--by", value, "process, thread, module, symbol or line");
        break;
    case TREE:
    case CALLERS:
        table->tree = true;
        table->query.callers |= option == CALLERS;
        break;
    case FOCUS:
        table->query.focus = value;
        break;
    case INLINE:
        table->query.inlined = true;
        break;
    case SORT:
        table->order_by_total = cli_choice("--sort", value, "self or total");
        break;
    default:
        table->clip = parse_percent("--clip", value);
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"by", required_argument, NULL, BY},
        {"tree", no_argument, NULL, TREE},
        {"callers", no_argument, NULL, CALLERS},
        {"focus", required_argument, NULL, FOCUS},
        {"inline", no_argument, NULL, INLINE},
        {"sort", required_argument, NULL, SORT},
        {"clip", required_argument, NULL, CLIP},
        FORMAT_OPTION,
        SELECTION_OPTIONS,
        {0},
    };
    struct profile profile = {0};
    struct reading reading = {.profile = &profile};
    struct profile_table table = {.query.unit = PROFILE_SYMBOL, .clip = -1};
    for (int option; (option = cli_option(argc, argv, "", options)) != -1;) {
        if (option >= OPTION_OWN)
            apply(&table, option, optarg);
        else
            reading_option(&reading, option, optarg);
    }
    if (table.query.unit <= PROFILE_THREAD && (table.tree || table.query.focus))
        cli_usage("--tree, --callers and --focus work by module, symbol or line; choose processes "
                  "and threads with --pid and --tid");
    if (table.clip < 0)
        table.clip = table.tree && reading.format == FORMAT_TEXT ? TREE_CLIP : 0;

    if (!reading_open(&reading, reading_operand(argc, argv), 0))
        return STATUS_FAILED;
    reading_finish(&reading);
    conclude_profile(&reading, profile_print(&reading.out, reading.format, &table, &profile,
                                             reading.translator, &reading.kernel));
    profile_free(&profile);
    return reading_close(&reading);
}

const struct command command_tprof = {
    .name = "tprof",
    .run = run,
    .summary = "show where the profiler's ticks fell",
    .usage =
        "swtrace tprof [OPTIONS] [FILE]\n\n"
        "Counts the ticks of FILE (default " DEFAULT_TRACE "): self ticks fell in a function,\n"
        "and total ticks in it or in what it called.\n\n"
        "  --by UNIT        process, thread, module, symbol (the default) or line\n"
        "  --tree           the call tree, from the outermost frames inwards\n"
        "  --callers        under each function, those that called it\n"
        "  --focus GLOB     only stacks through these functions, starting there\n"
        "  --inline         give inlined functions their own rows\n"
        "  --sort KEY       self (the default) or total\n"
        "  --clip PERCENT   leave out rows below this (0; 0.5 for a tree in text)\n" FORMAT_USAGE
            SELECTION_USAGE,
};
