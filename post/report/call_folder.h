/*
 * Folds repeated calls: a call that follows one of the same name, and made the same calls inside,
 * joins it, and their counts and times add up. Calls come thread by thread.
 */
#ifndef POST_REPORT_CALL_FOLDER_H
#define POST_REPORT_CALL_FOLDER_H

#include "post/report/call.h"

/* A call with more rows than a quarter of this, once folded inside, may be left as it is. */
#define FOLDER_ROWS 16384

/* Set `sink`, and zero the rest. */
struct call_folder {
    struct call_sink sink;
    struct call rows[FOLDER_ROWS];
    size_t count;
    /* The rows that may get more children, outermost first, and each one's previous sibling. */
    struct fold {
        size_t row, previous;
    } open[FOLDER_ROWS];
    size_t depth;
};

/* For a struct call_sink. */
bool call_folder_take(void *context, const struct call *call);

bool call_folder_flush(struct call_folder *folder);

#endif
