#include "post/view/view.h"

#define MOST_DIGITS 13

/*
 * Five bits for each character, lowest first, with a sixth that says more follow. The characters
 * run from ? to ~, so none means anything to HTML, and the page needs no step of decoding before.
 * The bytes of nrm2/varint.h would have to be wrapped in base64.
 */
void series_add(struct view *view, struct series *series, const uint64_t *numbers, size_t count)
{
    if (!array_extend(&series->digits, &series->capacity, series->size + count * MOST_DIGITS, 1,
                      &view->failed))
        return;
    char *at = series->digits + series->size;
    for (size_t i = 0; i < count; i++) {
        uint64_t rest = numbers[i];
        for (; rest > 31; rest >>= 5)
            *at++ = (char)('?' + 32 + (rest & 31));
        *at++ = (char)('?' + rest);
    }
    series->size = at - series->digits;
    series->records++;
}

static void append(struct view *view, struct row *row, struct item item)
{
    uint64_t start = MAX(page_time(view, item.start), row->end),
             end = MAX(page_time(view, item.end), start);
    for (enum extra extra = 0; extra < EXTRAS; extra++)
        item.flags |= item.extra[extra] ? ITEM_EXTRA : 0;
    SERIES_ADD(view, &row->items, start - row->end, end - start, item.key, item.flags, item.value);
    if (item.flags & ITEM_EXTRA) {
        series_add(view, &row->items, item.extra, EXTRAS);
        row->items.records--;
    }
    row->end = end;
}

/* Its dips and peaks stay, and so does the value that holds afterwards. */
static void flush_counter(struct view *view, struct row *row)
{
    bool dips_first = row->lowest.start < row->best.start;
    struct item kept[] = {dips_first ? row->lowest : row->best,
                          dips_first ? row->best : row->lowest, row->latest};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        kept[i].flags |= ITEM_SUMMARY;
        if (!i || kept[i].start != kept[i - 1].start)
            append(view, row, kept[i]);
    }
}

void row_flush(struct view *view, struct row *row)
{
    if (!row->waiting)
        return;
    struct item summary = {row->from, row->to, row->best.key, ITEM_SUMMARY, .value = row->waiting};
    memcpy(summary.extra, row->extra, sizeof summary.extra);
    if (row->waiting > 1 && row->kind == ROW_COUNTER)
        flush_counter(view, row);
    else
        append(view, row, row->waiting > 1 ? summary : row->best);
    row->waiting = 0;
}

static double weight(const struct row *row, const struct item *item)
{
    return row->kind != ROW_COUNTER      ? (double)(item->end - item->start)
           : item->flags & ITEM_NEGATIVE ? -(double)item->value
                                         : (double)item->value;
}

static void merge(struct row *row, const struct item *item)
{
    if (!row->waiting || weight(row, item) > weight(row, &row->best))
        row->best = *item;
    if (row->kind == ROW_COUNTER) {
        if (!row->waiting || weight(row, item) < weight(row, &row->lowest))
            row->lowest = *item;
        row->latest = *item;
    }
    if (!row->waiting++) {
        row->from = row->to = item->start;
        memset(row->extra, 0, sizeof row->extra);
    }
    row->extra[EXTRA_UNCOUNTED] += excess(item->start, row->to);
    if (row->kind == ROW_STATE && item->key != PAGE_RUNNING)
        row->extra[extra_of(item->key)] += item->end - item->start;
}

void row_add(struct view *view, enum row_kind kind, uint32_t owner, uint32_t depth,
             struct item item, bool precious)
{
    struct row *row =
        table_need(&view->rows, (uint64_t)kind << 32 | owner, depth, sizeof *row, &view->failed);
    if (!row)
        return;
    row->kind = kind;
    row->owner = owner;
    row->depth = depth;
    /* The first pass only finds the row's count and extent. */
    if (!view->second_pass) {
        row->from = row->waiting++ ? row->from : MAX(item.start, view->setup.from);
    } else if (!precious && item.end - item.start < view->grain &&
               !plan_spares(view, item.start, item.end)) {
        if (item.end - row->from > view->grain)
            row_flush(view, row);
        merge(row, &item);
    } else {
        row_flush(view, row);
        append(view, row, item);
    }
    row->to = item.end;
}
