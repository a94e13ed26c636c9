/* The page's texts, each kept once, and escaped as they would be in a terminal. */
#include "post/text/escape.h"
#include "post/view/view.h"

uint32_t view_scratch(struct view *view)
{
    struct output *scratch = &view->scratch;
    if (scratch->error) {
        output_open(scratch, -1);
        output_words(scratch, "(too long for this page)");
    }
    const char *text = texts_add(&view->pool, scratch->buffer, scratch->at - scratch->buffer);
    output_open(scratch, -1);
    view->failed |= !text;
    uint32_t *id = view_record(view, &view->text_ids, (uintptr_t)text, 0, sizeof *id);
    if (view->failed)
        return 0;
    if (view->text_ids.count > view->text_count &&
        view_grow(view, &view->texts, &view->text_capacity, view->text_count, sizeof text)) {
        *id = view->text_count++;
        view->texts[*id] = text;
    }
    return *id;
}

uint32_t view_text(struct view *view, const void *text, size_t size)
{
    if (!size)
        return 0;
    escape_text(&view->scratch, text, size, ESCAPE_PLAIN);
    return view_scratch(view);
}

uint32_t view_string(struct view *view, const char *text)
{
    return text ? view_text(view, text, strlen(text)) : 0;
}
