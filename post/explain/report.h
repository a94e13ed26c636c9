/* Explanations as `explain` prints them: paragraphs in text, and otherwise rows. */
#ifndef POST_EXPLAIN_REPORT_H
#define POST_EXPLAIN_REPORT_H

#include "post/explain.h"
#include "post/text/rows.h"

/* False without memory. */
bool explanations_print(struct output *out, enum row_format format,
                        const struct explanation *explanations, size_t count);

#endif
