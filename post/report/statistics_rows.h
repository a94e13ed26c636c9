/* The table that `stats` prints, alone or against a baseline. */
#pragma once

#include "post/decode/kernel_hooks.h"
#include "post/model/statistics.h"
#include "post/text/rows.h"

enum figure {
    FIGURE_COUNT,
    FIGURE_TOTAL,
    FIGURE_SELF,
    FIGURE_MIN,
    FIGURE_P50,
    FIGURE_P99,
    FIGURE_MAX,
    FIGURE_MEAN,
    FIGURE_P90,
    FIGURES,
    SORT_BY_NAME = FIGURES,
};

/* "count", "total" and so on, and "name" for SORT_BY_NAME. */
extern const char *const figure_words[FIGURES + 1];

void tally_figures(struct tally *tally, uint64_t figures[FIGURES]);

struct statistics_report {
    struct output *out;
    enum row_format format;
    enum figure sort; /* largest first; with a baseline, the largest change */
    bool histograms;
    struct statistics *run, *baseline; /* the latter may be NULL */
    const struct kernel_names *kernel; /* the run's */
};

/* Stores how many rows there were. False without memory. */
bool statistics_print(const struct statistics_report *report, size_t *count);
