/*
 * Lays the models of intervals and states out on tracks, for a writer (writer.h). It holds no
 * events, so its memory follows the names and threads of a trace and not its length.
 */
#pragma once

#include "post/export/schedule.h"
#include "post/model/intervals.h"

/* Set the first group of members, with `writer` and `threads` in `tracks`, and zero the rest. */
struct timeline {
    struct selection *selection;
    const struct kernel_names *kernel;
    struct translator *const *translator;
    uint64_t from;
    struct tracks tracks;

    uint64_t intervals, points; /* written so far */
    struct schedule schedule;

    struct shortcuts {
        void **items;
        size_t count;
    } threads, titles; /* by the model's numbers */
    struct keymap flows;
    uint64_t flow_count;
};

/* For the model of intervals. */
struct interval_sink timeline_open(struct timeline *timeline, const struct nrm2_trace *trace);

void timeline_note(struct timeline *timeline, struct translator *translator,
                   const struct nrm2_hook *hook);

/* Takes every hook, after the model of intervals. */
static inline void timeline_take(struct timeline *timeline, struct translator *translator,
                                 const struct nrm2_hook *hook)
{
    if (timeline->schedule.states && !states_take(timeline->schedule.states, hook))
        timeline->tracks.failed = true;
    if (hook->major >= NRM2_MAJOR_BOOK && hook->major <= NRM2_MAJOR_MTE)
        timeline_note(timeline, translator, hook);
}

/* Closes the writer too. False if memory ever ran out. */
bool timeline_close(struct timeline *timeline, uint64_t time);
