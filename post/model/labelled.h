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
    bool has_async; /* some of the intervals stand on no thread, so nothing is inside them */
};

struct interval;

/* Adds an interval that has a wanted label. */
void labelled_add(struct labelled *labelled, const struct interval *interval, bool *failed);

/* Takes each hook of a later pass. False without memory. */
bool labelled_note(struct labelled *labelled, const struct nrm2_hook *hook);

bool labelled_has_hook(const struct labelled *labelled, const struct nrm2_hook *hook);

/* For an interval that stands on no stack, by its first hook. */
bool labelled_has_async(const struct labelled *labelled, const struct nrm2_hook *hook);

void labelled_rewind(struct labelled *labelled);
void labelled_free(struct labelled *labelled);
