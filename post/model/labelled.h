/*
 * What --label selects: the intervals whose label matches, and all that their thread or task does
 * inside them. A label comes after its interval's begin, so these stretches take a pass of their
 * own.
 */
#pragma once

#include "names/keymap.h"
#include "nrm2/nrm2.h"

/* A zeroed one selects nothing. */
struct labelled {
    struct keymap stretches; /* by thread, by task, and by an async interval's start */
    struct keymap tasks;     /* by tid: the task that the thread is running */
};

struct interval_setup;
struct reading;

/*
 * The pass, with the --between pairs and the loops of `more`. It leaves the reading at its start
 * again, and is false if that has failed.
 */
bool labelled_find(struct reading *reading, const struct interval_setup *more);

/* Takes each hook of a later pass. False without memory. */
bool labelled_note(struct labelled *labelled, const struct nrm2_hook *hook);

bool labelled_has_hook(const struct labelled *labelled, const struct nrm2_hook *hook);

/* For an interval that stands on no stack, by its first hook. */
bool labelled_has_async(const struct labelled *labelled, const struct nrm2_hook *hook);

void labelled_rewind(struct labelled *labelled);
void labelled_free(struct labelled *labelled);
