#include "cli/reading/modeling.h"
#include "post/report/statistics_rows.h"

enum {
    OPTION_BASELINE = OPTION_MODELING_OWN,
    OPTION_SORT,
    OPTION_HISTOGRAM,
    OPTION_BY,
};

struct run {
    struct modeling modeling;
    struct statistics statistics;
};

static enum figure sort_order(const char *word)
{
    for (enum figure figure = 0; figure <= SORT_BY_NAME; figure++) {
        if (!strcasecmp(word, figure_words[figure]))
            return figure;
    }
    cli_usage("--sort takes total, self, count, min, mean, p50, p90, p99, max or name, not '%s'",
              word);
}

/* Process IDs and load addresses belong to one run. */
static bool holds_for_baseline(int option)
{
    return option != OPTION_PID && option != OPTION_TID && option != OPTION_MAP &&
           option != OPTION_MAPS && option < OPTION_OWN;
}

/* On failure there is nothing to close. */
static bool open_run(struct run *run, const char *path)
{
    struct interval_sink sink = statistics_sink(&run->statistics);
    run->modeling.setup.without_lines = run->modeling.reading.format == FORMAT_TEXT;
    return modeling_open(&run->modeling, path, &sink);
}

static bool read_run(struct run *run)
{
    modeling_run_by_thread(&run->modeling, NULL);
    if (run->statistics.failed)
        modeling_out_of_memory(&run->modeling);
    return !run->modeling.reading.failed;
}

static int close_run(struct run *run)
{
    statistics_free(&run->statistics);
    return modeling_close(&run->modeling);
}

static int report_on(struct run *run, struct run *baseline, struct statistics_report *report)
{
    struct modeling *modeling = &run->modeling;
    report->out = &modeling->reading.out;
    report->format = modeling->reading.format;
    report->kernel = &modeling->reading.kernel;
    report->run = &run->statistics;
    report->baseline = baseline ? &baseline->statistics : NULL;
    size_t rows = 1;
    if (read_run(run) && (!baseline || read_run(baseline)) &&
        modeling_check_names(modeling, baseline ? &baseline->modeling : NULL) &&
        !statistics_print(report, &rows))
        modeling_out_of_memory(modeling);
    if (run->statistics.labels_overflowed)
        cli_say("past %s labels, the intervals of further ones are in the row of their name",
                GROUPED(MOST_LABELS));
    if (!rows)
        modeling_say_empty(modeling);
    int status = close_run(run);
    if (!baseline)
        return status;
    const struct nrm2_totals *totals = baseline->modeling.reading.info->totals;
    if (totals->lost || totals->mte_lost || totals->refused || totals->wrapped || totals->missed ||
        totals->spoiled || totals->late_count || totals->skipped_ticks ||
        totals->unseen_dispatches || totals->ids_collide)
        cli_say("in the baseline, %s:", baseline->modeling.reading.name);
    int other = close_run(baseline);
    return status == STATUS_OK || other == STATUS_FAILED ? other : status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        FORMAT_OPTION,
        SELECTION_OPTIONS,
        INTERVAL_OPTIONS,
        {"baseline", required_argument, NULL, OPTION_BASELINE},
        {"sort", required_argument, NULL, OPTION_SORT},
        {"by", required_argument, NULL, OPTION_BY},
        {"histogram", no_argument, NULL, OPTION_HISTOGRAM},
        {0},
    };
    /* Splitting an option's value changes it, so the baseline gets copies of its own. */
    struct run own = {0}, baseline = {0};
    struct statistics_report report = {.sort = FIGURE_TOTAL};
    const char *baseline_path = NULL;
    baseline.modeling.reading.symbols_given = SYMBOL_BIT(OPTION_MAP) | SYMBOL_BIT(OPTION_MAPS);
    for (int option; (option = cli_option(argc, argv, "", options)) != -1;) {
        if (option == OPTION_BASELINE) {
            baseline_path = optarg;
        } else if (option == OPTION_SORT) {
            report.sort = sort_order(optarg);
        } else if (option == OPTION_BY) {
            own.statistics.by_label = baseline.statistics.by_label =
                cli_choice("--by", optarg, "name or label");
        } else if (option == OPTION_HISTOGRAM) {
            report.histograms = true;
        } else {
            if (holds_for_baseline(option))
                reading_option(&baseline.modeling.reading, option, optarg ? strdupa(optarg) : NULL);
            modeling_option(&own.modeling, option, argc, argv);
        }
    }
    const char *path = reading_operand(argc, argv);
    if (report.histograms && own.modeling.reading.format != FORMAT_TEXT)
        cli_usage("--histogram draws in a terminal, and needs --format text");
    if (baseline_path && !strcmp(path, "-") && !strcmp(baseline_path, "-"))
        cli_usage("only one of the two traces can come from standard input");
    baseline.modeling.setup = own.modeling.setup;
    baseline.modeling.wants_turns = own.modeling.wants_turns;
    bool opened = open_run(&own, path);
    if (!opened || !baseline_path)
        reading_free(&baseline.modeling.reading);
    if (!opened)
        return STATUS_FAILED;
    if (baseline_path && !open_run(&baseline, baseline_path)) {
        close_run(&own);
        return STATUS_FAILED;
    }
    return report_on(&own, baseline_path ? &baseline : NULL, &report);
}

const struct command command_stats = {
    .name = "stats",
    .run = run,
    .summary = "count and time a trace's intervals by name",
    .usage = "swtrace stats [OPTIONS] [FILE]\n\n"
             "Gives the count, total and self time and percentiles of each span, function and "
             "system\ncall in FILE (default " DEFAULT_TRACE "), and counts other hooks.\n\n"
             "  --baseline FILE  compare with that run, largest change first\n"
             "  --sort KEY       total (the default), self, count, min, mean, p50, p90, p99, max "
             "or name\n"
             "  --by name|label  with label, a row for each label of a name\n"
             "  --histogram      draw a full histogram for each name\n" INTERVAL_USAGE FORMAT_USAGE
                 SELECTION_USAGE,
};
