/*
 * One HTML page that shows a trace. It takes two passes over the hooks: the first finds the
 * statistics, the slowest intervals and how much there is, and the second keeps what will be drawn.
 */
#pragma once

#include "post/explain.h"
#include "post/model/selection.h"
#include "post/report/listing.h"

#define VIEW_DEFAULT_LIMIT 2000000
#define VIEW_SLOWEST 10 /* of each name */

/* The caller owns these tables, and keeps them up to date with the hooks. */
struct view_setup {
    struct nrm2_trace *trace; /* opened with NRM2_OPEN_LOSSES */
    const struct threads *threads;
    const struct kernel_names *kernel;
    const struct sites *sites;
    struct translator *const *translator;
    struct selection *selection;
    uint64_t from, to;
    uint64_t limit;               /* about how many items the timeline may hold */
    const char *file;             /* as the user named the trace */
    const char *const *words;     /* options that make the same intervals again; NULL ends them */
    const char *const *narrowing; /* likewise, the options that select */
};

/* NULL without memory. */
struct view *view_new(void);
void view_free(struct view *view);

/* For the model of intervals, in both passes. */
struct interval_sink view_sink(struct view *view);

/* Before the first hook. False without memory. */
bool view_start(struct view *view, const struct view_setup *setup);

/* Give it each hook after the model has had it, then end the pass. False without memory. */
bool view_take(struct view *view, const struct nrm2_hook *hook);
bool view_end_pass(struct view *view);

/* Between the passes. It reads the trace again, and is false if that has failed. */
bool view_explain(struct view *view, struct modeling *modeling);

/* Whether the page leaves something out, as a sentence; otherwise NULL. After the first pass. */
const char *view_omission(const struct view *view);

/* After the second pass. False without memory. */
bool view_write(struct view *view, const struct intervals *model, struct output *out);
