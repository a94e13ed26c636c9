#include "post/explain.h"

#include "post/text/texts.h"

/* Each line of advice once, however many intervals call for it. */
static bool print_advice(struct output *out, const struct explanation *explanations, size_t count)
{
    struct texts said = {0};
    bool failed = false;
    for (size_t i = 0; i < count; i++) {
        for (const char *line = explanations[i].advice, *end; !failed && (end = strchr(line, '\n'));
             line = end + 1) {
            size_t before = said.map.count;
            const char *text = texts_add(&said, line, end + 1 - line, &failed);
            if (text && said.map.count > before) {
                output_words(out, before ? "" : "\n");
                output_bytes(out, text, strlen(text));
            }
        }
    }
    texts_free(&said);
    return !failed;
}

static void print_row(struct rows *rows, const struct explanation *explanation)
{
    const struct occurrence *slow = &explanation->subject.slow;
    row_string(rows, slow->label->name->text);
    row_number(rows, slow->pid);
    row_number(rows, slow->tid);
    row_number(rows, slow->start);
    row_duration(rows, slow->end - slow->start);
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        row_duration(rows, explanation->parts[state]);
    row_number_if(rows, explanation->waker_tid, explanation->waker_tid);
    row_duration(rows, explanation->subject.median);
    row_source(rows, slow->label->file, slow->label->line);
    row_string(rows, explanation->sentence);
    row_end(rows);
}

bool explanations_print(struct output *out, enum row_format format,
                        const struct explanation *explanations, size_t count)
{
    static const struct column columns[] = {
        {"name", 0},           {"pid", 0},        {"tid", 0},         {"start_ns", 0},
        {"duration_ns", 0},    {"running_ns", 0}, {"runnable_ns", 0}, {"blocked_ns", 0},
        {"interrupted_ns", 0}, {"unknown_ns", 0}, {"waker_tid", 0},   {"median_ns", 0},
        {"file", 0},           {"line", 0},       {"sentence", 0},    {0},
    };
    if (format != FORMAT_TEXT) {
        struct rows rows;
        rows_open(&rows, out, format, columns);
        for (size_t i = 0; i < count; i++)
            print_row(&rows, &explanations[i]);
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        output_words(out, i ? "\n" : "");
        output_bytes(out, explanations[i].sentence, strlen(explanations[i].sentence));
        output_words(out, "\n\n");
        output_bytes(out, explanations[i].details, strlen(explanations[i].details));
    }
    return print_advice(out, explanations, count);
}
