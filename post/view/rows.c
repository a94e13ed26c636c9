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
    uint64_t start = page_time(view, item.start), end = page_time(view, item.end);
    start = start > row->end ? start : row->end;
    end = end > start ? end : start;
    SERIES_ADD(view, &row->items, start - row->end, end - start, item.key, item.flags, item.value);
    row->end = end;
}

void row_flush(struct view *view, struct row *row)
{
    if (row->waiting > 1 && row->kind != ROW_COUNTER)
        append(view, row,
               (struct item){row->from, row->to, row->best.key, ITEM_SUMMARY, row->waiting});
    else if (row->waiting)
        append(view, row, row->best);
    row->waiting = 0;
}

static uint64_t weight(const struct row *row, const struct item *item)
{
    return row->kind == ROW_COUNTER ? item->value : item->end - item->start;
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
    bool merges = !view->second_pass || (!precious && item.end - item.start < view->grain &&
                                         !plan_spares(view, item.start, item.end));
    /* The first pass lets every item wait, which gives the row's count and extent. */
    if (view->second_pass && (!merges || item.end - row->from > view->grain))
        row_flush(view, row);
    if (!merges) {
        append(view, row, item);
        return;
    }
    if (!row->waiting || weight(row, &item) > weight(row, &row->best))
        row->best = item;
    if (!row->waiting++)
        row->from = item.start;
    row->to = item.end;
}
