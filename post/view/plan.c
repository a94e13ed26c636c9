/* Which intervals count as the slowest, and what a page keeps of a trace that is past its limit. */

#include "nrm2/util.h"
#include "post/view/view.h"

/* Shares of the limit. */
#define LOG_SHARE 4
#define SAMPLE_SHARE 4
#define SPARED_SHARE 8
#define ONE_SPARED_SHARE 32

#define SLOW_NAMES 500
#define MOST_EXPLAINED 200

struct candidate {
    const struct name *name;
    uint64_t excess, longest;
    struct subject *subjects;
    size_t count;
};

static int by_excess(const void *a, const void *b)
{
    const struct candidate *one = a, *other = b;
    return COMPARE(other->excess, one->excess) ?: COMPARE(other->longest, one->longest);
}

/* The names whose slowest interval exceeds their median most come first. */
static void choose_slowest(struct view *view, struct candidate *names)
{
    struct statistics *statistics = &view->shortlists.statistics;
    size_t count = 0;
    for (size_t id = 0; id < statistics->count; id++) {
        struct histogram *durations = &statistics->tallies[id].durations;
        if (durations->count)
            names[count++] = (struct candidate){
                statistics->tallies[id].origin->name,
                durations->max - histogram_percentile(durations, 500), durations->max, NULL, 0};
    }
    qsort(names, count, sizeof *names, by_excess);
    count = MIN(count, SLOW_NAMES);
    for (size_t i = 0; i < count; i++)
        names[i].count =
            shortlists_choose(&view->shortlists, names[i].name, NULL, &names[i].subjects);
    for (size_t rank = 0; rank < VIEW_SLOWEST; rank++) {
        for (size_t i = 0; i < count; i++) {
            if (rank >= names[i].count)
                continue;
            struct slow *slow = &view->slowest[view->slow_count];
            view->subjects[view->slow_count++] = names[i].subjects[rank];
            slow->occurrence = names[i].subjects[rank].slow;
            view->failed |=
                !keymap_put(&view->slow_starts, slow->occurrence.start, names[i].name->id, slow);
        }
    }
    for (size_t i = 0; i < count; i++)
        free(names[i].subjects);
}

struct explain_job view_job(const struct view *view)
{
    return (struct explain_job){view->subjects, MIN(view->slow_count, MOST_EXPLAINED),
                                .steals = &view->shortlists.steals};
}

void view_explained(struct view *view, const struct explanation *explanations, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        output_bytes(&view->scratch, explanations[i].sentence, strlen(explanations[i].sentence));
        view->slowest[i].verdict = view_scratch(view);
        output_bytes(&view->scratch, explanations[i].details, strlen(explanations[i].details));
        output_bytes(&view->scratch, explanations[i].advice, strlen(explanations[i].advice));
        view->slowest[i].explanation = view_scratch(view);
    }
}

bool plan_spares(const struct view *view, uint64_t from, uint64_t to)
{
    size_t low = 0, high = view->spared_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (view->spared[middle].to < from)
            low = middle + 1;
        else
            high = middle;
    }
    return low < view->spared_count && view->spared[low].from <= to;
}

static int by_start(const void *a, const void *b)
{
    const struct stretch *one = a, *other = b;
    return COMPARE(one->from, other->from);
}

/* Returns at most how many hooks, of all threads, the spared stretches hold. */
static uint64_t spare_slowest(struct view *view)
{
    uint64_t limit = view->setup.limit, hooks = 0;
    size_t count = 0, capacity = 0;
    for (size_t i = 0; i < view->slow_count; i++) {
        const struct occurrence *slow = &view->slowest[i].occurrence;
        uint64_t inside = 0;
        for (size_t bin = activity_bin(view, slow->start), last = activity_bin(view, slow->end);
             bin <= last; bin++)
            inside += view->activity[bin];
        if (inside > limit / ONE_SPARED_SHARE || hooks + inside > limit / SPARED_SHARE ||
            !array_extend(&view->spared, &capacity, count, sizeof *view->spared, &view->failed))
            continue;
        view->spared[count++] = (struct stretch){slow->start, slow->end};
        hooks += inside;
    }
    if (count)
        qsort(view->spared, count, sizeof *view->spared, by_start);
    for (size_t i = 0; i < count; i++) {
        struct stretch *last = view->spared_count ? &view->spared[view->spared_count - 1] : NULL;
        if (!last || view->spared[i].from > last->to)
            view->spared[view->spared_count++] = view->spared[i];
        else if (view->spared[i].to > last->to)
            last->to = view->spared[i].to;
    }
    return hooks;
}

void plan_make(struct view *view)
{
    struct candidate *names = calloc(view->shortlists.statistics.count + 1, sizeof *names);
    view->subjects = calloc(SLOW_NAMES, VIEW_SLOWEST * sizeof *view->subjects);
    view->slowest = calloc(SLOW_NAMES, VIEW_SLOWEST * sizeof *view->slowest);
    view->failed |= !names || !view->subjects || !view->slowest;
    if (names && !view->failed)
        choose_slowest(view, names);
    free(names);
    if (!view->slowest)
        return;

    uint64_t limit = view->setup.limit, log_limit = limit / LOG_SHARE;
    double extent = 0;
    FOR_EACH_VALUE (const struct row, row, &view->rows) {
        view->items += row->waiting;
        extent += row->to > row->from ? (double)(row->to - row->from) : 0;
    }
    /* Two neighbours in a row span more than the grain, so the summaries take half the limit. */
    if (view->items > limit)
        view->grain = 1 + (uint64_t)(4 * extent / (double)limit);
    view->stride = 1 + view->samples / (limit / SAMPLE_SHARE + 1);
    view->log_room = UINT64_MAX;
    if (!view->grain && view->hooks <= log_limit)
        return;
    view->log_room = log_limit - spare_slowest(view);

    char merged[128] = "", thinned[64] = "";
    if (view->grain)
        snprintf(merged, sizeof merged, " neighbours shorter than %s are drawn as one, and",
                 DURATION(view->grain));
    if (view->stride > 1)
        snprintf(thinned, sizeof thinned, " One sample in %s is kept.", GROUPED(view->stride));
    snprintf(
        view->omission, sizeof view->omission,
        "The trace is too large for one page: except around the slowest intervals,%s the log "
        "and the flows stop after %s of %s hooks.%s The statistics cover everything. Narrow it "
        "with --from, --to, --tid or --name, or raise --limit.",
        merged, GROUPED(MIN(view->log_room, view->hooks)), GROUPED(view->hooks), thinned);
}
