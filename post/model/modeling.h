/* A reading that feeds the model of intervals. cli/reading/modeling.h has an example. */
#pragma once

#include "post/model/intervals.h"
#include "post/model/reading.h"
#include "post/model/steals.h"

struct modeling {
    struct reading reading; /* for the output, the format and the tables of names */
    struct intervals *model;

    /* The user's selection moves here from the reading, since the model needs every hook. */
    struct selection selection;
    uint64_t from, to; /* on the trace's clock, and no later than its end */

    struct interval_setup setup;
    bool wants_turns; /* set it, like `setup.with_processes`, before modeling_start() */
    struct keymap loops;
    bool between_seen[2 * MOST_BETWEEN];
    bool finished;
};

/*
 * After reading_start(), on a trace opened with NRM2_OPEN_LOSSES. A trace without any other
 * intervals gets those of its processes. False on failure.
 */
bool modeling_start(struct modeling *modeling, const struct interval_sink *sink);

/*
 * Gives the model the next hook and returns it: every hook up to `to`, selected or not, losses and
 * those before `from` too. At the end it ends all open intervals and returns NULL.
 */
const struct nrm2_hook *modeling_next(struct modeling *modeling);

/* The second half of modeling_next(), for a hook from reading_next(). False without memory. */
bool modeling_take(struct modeling *modeling, const struct nrm2_hook *hook);

/* modeling_next() to the end. False if the reading has failed. */
bool modeling_run(struct modeling *modeling);

/*
 * The same, faster, where the order between threads does not matter; see intervals_take_run().
 * `steals` may be NULL.
 */
bool modeling_run_by_thread(struct modeling *modeling, struct steals *steals);

/* Back to the start for a second pass; see intervals_rewind() and reading_rewind(). */
void modeling_rewind(struct modeling *modeling, const struct interval_sink *sink);

/* Back to the start with a new model, which has the turns of event loops. The old names are freed.
 */
bool modeling_restart_with_turns(struct modeling *modeling, const struct interval_sink *sink);

/* Fails the reading for want of memory. For use in callbacks too. */
void modeling_out_of_memory(struct modeling *modeling);

/* Frees all but the reading. */
void modeling_free(struct modeling *modeling);
