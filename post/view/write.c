/* The page: its fixed parts, and between them the trace as a block of JSON and one of numbers. */
#include <inttypes.h>
#include <stdlib.h>

#include "post/report/statistics_rows.h"
#include "post/text/escape.h"
#include "post/view/view.h"

#define MOST_NOTES 8
#define DATA_MARK "<!-- trace -->"

/* scripts/embed-page makes it from post/view/page/. */
static const char page[] = {
#include "page.inc"
    0};

enum table {
    THREADS,
    NAMES,
    ORIGINS,
    SLOWEST,
    FRAMES,
    ACTIVITY,
    FLOWS,
    LOG,
    LABELS,
    TABLES
};
static const char *const table_names[TABLES] = {"threads",  "names", "origins", "slowest", "frames",
                                                "activity", "flows", "log",     "labels"};

static void list_threads(struct view *view, struct series *table)
{
    struct view_thread *sorted = calloc(view->threads.count + 1, sizeof *sorted), *thread;
    view->failed |= !sorted;
    if (!sorted)
        return;
    for (size_t at = 0; (thread = keymap_next(&view->threads, &at));)
        sorted[thread->number] = *thread;
    for (thread = sorted; thread < sorted + view->threads.count; thread++)
        SERIES_ADD(view, table, thread->pid, thread->tid, thread->name);
    free(sorted);
}

static void list_names(struct view *view, const struct intervals *model, struct series *table)
{
    struct statistics *statistics = &view->shortlists.statistics;
    for (uint32_t id = 0; id < intervals_name_count(model); id++) {
        const struct name *name = intervals_name(model, id);
        struct tally none = {0};
        struct tally *tally = id < statistics->count ? &statistics->tallies[id] : &none;
        uint64_t figures[FIGURES];
        tally_figures(tally, figures);
        uint32_t text = view_string(view, name->text);
        uint32_t kind = view_string(view, interval_kind_name(name->kind));
        SERIES_ADD(view, table, text, kind, tally->open, tally->durations.count,
                   figures[FIGURE_COUNT], figures[FIGURE_TOTAL], figures[FIGURE_SELF],
                   figures[FIGURE_MIN], figures[FIGURE_P50], figures[FIGURE_P99],
                   figures[FIGURE_MAX]);
    }
}

static void list_origins(struct view *view, const struct intervals *model, struct series *table)
{
    for (uint32_t id = 0; id < intervals_origin_count(model); id++) {
        const struct origin *origin = intervals_origin(model, id);
        if (origin->file)
            escape_source(&view->scratch, "", origin->file, origin->line);
        SERIES_ADD(view, table, origin->name->id, view_scratch(view));
    }
}

static void list_slowest(struct view *view, struct series *table)
{
    for (size_t i = 0; i < view->slow_count; i++) {
        const struct occurrence *slow = &view->slowest[i].occurrence;
        SERIES_ADD(view, table, slow->origin->name->id, VIEW_TID(slow),
                   page_time(view, slow->start), slow->end - slow->start, view->slowest[i].verdict,
                   view->slowest[i].explanation);
    }
}

static void list_activity(struct view *view, struct series *table)
{
    uint64_t hooks = 0;
    for (size_t i = 0; i < FINE_BINS; i++) {
        hooks += view->activity[i];
        if ((i + 1) % (FINE_BINS / ACTIVITY_BINS) == 0) {
            SERIES_ADD(view, table, hooks);
            hooks = 0;
        }
    }
}

/* What the trace or the page lacks. Returns how many texts it stored. */
static size_t make_notes(struct view *view, uint32_t notes[MOST_NOTES])
{
    const struct nrm2_totals *totals = view->info->totals;
    size_t count = 0;
    if (nrm2_get_damage(view->setup.trace, 0))
        notes[count++] = view_string(view, "The file is damaged or incomplete; this is what is "
                                           "intact. 'swtrace info' says what is wrong.");
    if (totals->lost) {
        output_format(&view->scratch,
                      "%s hook%s lost, in the hatched red stretches. Record with larger buffers "
                      "(-s) or fewer events.",
                      GROUPED(totals->lost), totals->lost == 1 ? " was" : "s were");
        notes[count++] = view_scratch(view);
    }
    if (totals->wrapped && totals->whole_from > view->setup.from) {
        notes[count++] =
            view_string(view, "The buffers wrapped, and older hooks were overwritten.");
        row_add(view, ROW_LOSS, 0, 0, (struct item){view->setup.from, totals->whole_from, 0, 0, 0},
                true);
    }
    if (totals->mte_lost || totals->refused || totals->missed || totals->spoiled ||
        totals->late_count || totals->skipped_ticks || totals->unseen_dispatches)
        notes[count++] = view_string(view, "Some hooks or names are missing at times that are not "
                                           "known. 'swtrace info' says which.");
    if (view_omission(view))
        notes[count++] = view_string(view, view->omission);
    return count;
}

/* The text is valid UTF-8. Without any <, it cannot end the block that it stands in. */
static void put_text(struct output *out, const char *text)
{
    output_char(out, '"');
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\' || *text == '<')
            output_format(out, "\\u%04x", *text);
        else
            output_char(out, *text);
    }
    output_char(out, '"');
}

static void put_facts(struct view *view, struct output *out)
{
    const struct view_setup *setup = &view->setup;
    output_format(out, "\"from\":%" PRIu64 ",\"to\":%" PRIu64, page_time(view, setup->from),
                  page_time(view, setup->to));
    output_format(out, ",\"hooks\":%" PRIu64 ",\"intervals\":%" PRIu64 ",\"stride\":%" PRIu64,
                  view->hooks, view->intervals, view->stride);
    output_format(out, ",\"file\":%u", view_string(view, setup->file));
    output_format(out, ",\"command\":%u", view_string(view, view->info->command));
    output_format(out, ",\"host\":%u,\"options\":[", view_string(view, view->info->host));
    for (size_t i = 0; setup->words[i]; i++)
        output_format(out, "%s%u", i ? "," : "", view_string(view, setup->words[i]));
    output_words(out, "],\"notes\":[");
    uint32_t notes[MOST_NOTES];
    for (size_t i = 0, count = make_notes(view, notes); i < count; i++)
        output_format(out, "%s%u", i ? "," : "", notes[i]);
    output_char(out, ']');
}

static void put_trace(struct view *view, const struct series *tables, struct output *out)
{
    size_t offset = 0;
    struct row *row;
    output_words(out, "<script id=\"trace\" type=\"application/json\">{");
    put_facts(view, out);
    output_words(out, ",\"tables\":{");
    for (size_t i = 0; i < TABLES; offset += tables[i++].size)
        output_format(out, "%s\"%s\":[%zu,%zu]", i ? "," : "", table_names[i], offset,
                      tables[i].records);
    output_words(out, "},\"rows\":[");
    for (size_t at = 0, i = 0; (row = keymap_next(&view->rows, &at)); offset += row->items.size) {
        row_flush(view, row);
        output_format(out, "%s[%u,%u,%u,%zu,%zu]", i++ ? "," : "", row->kind, row->owner,
                      row->depth, offset, row->items.records);
    }
    output_words(out, "],\"texts\":[");
    for (size_t i = 0; i < view->text_count; i++) {
        output_words(out, i ? "," : "");
        put_text(out, view->texts[i]);
    }
    output_words(out, "]}</script>\n<script id=\"numbers\" type=\"text/plain\">");
    for (size_t i = 0; i < TABLES; i++)
        output_bytes(out, tables[i].digits, tables[i].size);
    for (size_t at = 0; (row = keymap_next(&view->rows, &at));)
        output_bytes(out, row->items.digits, row->items.size);
    output_words(out, "</script>");
}

bool view_write(struct view *view, const struct intervals *model, struct output *out)
{
    struct series tables[TABLES] = {
        [FLOWS] = view->flows, [LOG] = view->log, [LABELS] = view->labels};
    list_threads(view, &tables[THREADS]);
    list_names(view, model, &tables[NAMES]);
    list_origins(view, model, &tables[ORIGINS]);
    list_slowest(view, &tables[SLOWEST]);
    for (uint32_t i = 0; i < view->frames.count; i++)
        SERIES_ADD(view, &tables[FRAMES], view->frames.nodes[i].parent, view->frames.nodes[i].key);
    list_activity(view, &tables[ACTIVITY]);
    const char *mark = strstr(page, DATA_MARK), *rest = mark + strlen(DATA_MARK);
    output_bytes(out, page, mark - page);
    put_trace(view, tables, out);
    output_bytes(out, rest, strlen(rest));
    for (size_t i = 0; i < FLOWS; i++)
        free(tables[i].digits);
    return !view->failed && !view->frames.failed;
}
