/* From evidence to text. words.c has the phrases that the sentence and the details share. */
#pragma once

#include <stdio.h>

#include "post/explain/evidence.h"

struct words {
    FILE *to;
    const struct explainer *explainer;
    const struct subject *subject;
    const struct evidence *slow;
    const struct evidence *typical; /* all zero without a typical interval */
};

void write_sentence(const struct words *words);
void write_details(const struct words *words);
void write_advice(const struct words *words);

/* Each result lasts until the end of the caller's block. */

void say(const struct words *words, const char *format, ...) __attribute__((format(printf, 2, 3)));
void say_traced(const struct words *words, const char *text);
void say_quoted(const struct words *words, const char *text); /* after a blank; accepts NULL */
void say_name(const struct words *words, const struct name *name);
void say_function(const struct words *words, const struct place *place);
void say_who(const struct words *words, struct who who);
void say_rival(const struct words *words, const struct sum *rival);
void say_irq(const struct words *words, const struct sum *irq);

/* "for mutex 0x10 held by worker [7]". `waker` is NULL if the chain ends here; `pid` waited. */
void say_wait(const struct words *words, const struct wait *wait, const struct activity *waker,
              uint32_t pid);
/* say_wait() for the longest of the subject's `waits`, with the span around that wait. */
void say_own_wait(const struct words *words, const struct waits *waits);
/* "in compact, running merge()". False, with nothing said, if the trace does not tell. */
bool say_activity(const struct words *words, const char *lead, const struct activity *activity,
                  size_t most_spans);

/* NULL outside a system call, and for one without a name. */
const char *call_of(const struct words *words, const struct wait *wait);
bool is_sleep(const struct words *words, const struct wait *wait);
/* Whether page faults account for much of the running time. */
bool is_faulting(const struct evidence *evidence);
/* The typical interval's time in waits like these. */
uint64_t usual_wait(const struct words *words, const struct waits *waits);
