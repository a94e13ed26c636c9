/*
 * Why intervals took as long as they did. swtrace-explain(1) has the rules.
 *
 * The first pass chooses the subjects, and the second explains them all at once:
 *
 *     struct shortlists shortlists = {.most = 3};
 *     ... a pass that calls shortlists_end() and shortlists_crossed() ...
 *     size_t count = shortlists_choose(&shortlists, NULL, &subjects);
 *     struct explainer *explainer = explainer_new(&setup, subjects, count);
 *     ... rewind with explainer_sink(explainer); after each hook, explainer_take() ...
 *     const struct explanation *explanations = explainer_finish(explainer);
 */
#pragma once

#include "names/translator.h"
#include "post/decode/kernel_hooks.h"
#include "post/model/modeling.h"
#include "post/model/states.h"
#include "post/model/statistics.h"

/* One interval, as both passes know it. The first pass may take hooks in runs. */
struct occurrence {
    const struct label *label;
    uint64_t start, end;
    uint32_t pid, tid; /* of an async interval, the thread that ended it */
};

struct subject {
    struct occurrence slow;
    struct occurrence typical; /* an interval near the median; it has no label if none was found */
    uint64_t median, count;    /* of the whole intervals of its name */
};

/* The slowest and the typical intervals of each name. Set `most`, and zero the rest. */
struct shortlists {
    size_t most;   /* how many of the slowest are kept for each name */
    uint64_t from; /* optional: intervals that began earlier are not chosen */
    struct statistics statistics;
    struct shortlist *lists; /* by the name's ID */
    size_t count;
    uint64_t random;
    bool failed; /* for want of memory */
};

/* For an interval sink: its `end` and `async_end`, and its `crossed`. */
void shortlists_end(void *context, const struct interval *interval);
void shortlists_crossed(void *context, const struct interval *interval);

struct occurrence occurrence_of(const struct interval *interval);

/* The name that a user most likely means, or NULL without any whole interval. */
const struct name *shortlists_main_name(const struct shortlists *shortlists);

/* Makes a subject of any interval whose start was seen, after the first pass. */
struct subject shortlists_subject(struct shortlists *shortlists, struct occurrence slow);

/*
 * The `most` slowest intervals of one name, or with NULL of every selected name, slowest first. The
 * caller frees `*subjects`. Without memory it returns 0 and sets `failed`.
 */
size_t shortlists_choose(struct shortlists *shortlists, const struct name *name,
                         struct subject **subjects);

void shortlists_free(struct shortlists *shortlists);

/* In these texts, what came from the trace is escaped as for a terminal, but not for a page. */
struct explanation {
    struct subject subject;
    uint64_t parts[THREAD_STATES]; /* the times in each state, which add up to the duration */
    uint32_t waker_tid;            /* who ended the longest wait; 0 if no thread did */
    char *sentence;
    char *details; /* lines for a fixed-width font, each with its newline */
    char *advice;  /* such lines on how to record more; may be empty */
};

/* The caller owns these tables, and keeps them up to date with the hooks. */
struct explain_setup {
    const struct nrm2_trace *trace; /* opened with NRM2_OPEN_LOSSES */
    const struct intervals *intervals;
    const struct threads *threads;
    const struct kernel_names *kernel;
    struct translator *const *translator;
};

/* NULL without memory. The explainer copies the subjects, and has its own model of states. */
struct explainer *explainer_new(const struct explain_setup *setup, const struct subject *subjects,
                                size_t count);
void explainer_free(struct explainer *explainer); /* accepts NULL */

/* For the model of intervals. This sink leaves `tag` alone, so another sink can forward to it. */
struct interval_sink explainer_sink(struct explainer *explainer);

/* Takes each hook after the model of intervals has. False when memory has run out. */
bool explainer_take(struct explainer *explainer, const struct nrm2_hook *hook);

/* Up to this time the order between threads does not matter, and marks need not be given. */
uint64_t explainer_idle_until(const struct explainer *explainer);

/* Whether every subject has ended, so that the pass may stop. */
bool explainer_has_all(const struct explainer *explainer);

/*
 * One explanation for each subject, in their order, which lasts until explainer_free(). Call it
 * once, before the translator is replaced. NULL without memory.
 */
const struct explanation *explainer_finish(struct explainer *explainer);

/*
 * The whole second pass: rewinds and reads. The explanations last until the caller frees the
 * result. NULL if the reading has failed.
 */
struct explainer *explaining_run(struct modeling *modeling, const struct subject *subjects,
                                 size_t count, const struct explanation **explanations);

/* Paragraphs in text, and otherwise rows. False without memory. */
bool explanations_print(struct output *out, enum row_format format,
                        const struct explanation *explanations, size_t count);
