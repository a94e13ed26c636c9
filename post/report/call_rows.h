/* Calls as `calls` prints them: a tree for each thread in text, and otherwise rows. */
#ifndef POST_REPORT_CALL_ROWS_H
#define POST_REPORT_CALL_ROWS_H

#include "post/model/threads.h"
#include "post/report/call.h"
#include "post/text/rows.h"

struct call_rows {
    struct rows rows;
    const struct threads *threads;
    uint64_t start_time;
    uint64_t group; /* of the last row in text */
    bool printed;
};

/* As in the cell `ended_by`. NULL for ENDED_SEEN. */
const char *ending_word(enum ending ending);

void call_rows_open(struct call_rows *rows, struct output *out, enum row_format format,
                    const struct threads *threads, uint64_t start_time);

/* For a struct call_sink. In text, calls come thread by thread. */
bool call_rows_take(void *context, const struct call *call);

/* What a thread had open at its end. */
void call_rows_stack(struct call_rows *rows, const struct call_thread *thread);

#endif
