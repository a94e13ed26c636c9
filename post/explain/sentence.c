/* The leading sentence: the one or two causes that add most to the typical interval. */
#include "post/explain/words.h"

#define SENTENCE_LINKS 3
/* A second cause is left out when the first is this many times as large. */
#define MINOR_CAUSE 8

struct cause {
    enum thread_state state;
    const struct waits *waits; /* of THREAD_BLOCKED */
    uint64_t excess;
};

static void say_chain(const struct words *words, const struct waits *waits)
{
    const struct activity *link = waits->chain, *end = link + waits->links;
    for (; link < end && link < waits->chain + SENTENCE_LINKS; link++) {
        bool said = say_activity(words, ", which was ", link, 1);
        uint64_t queued = link->parts[THREAD_RUNNABLE];
        if (activity_is_wait(link)) {
            say(words, "%s%s ", said ? ", " : ", which was ",
                is_sleep(words, &link->wait) ? "asleep" : "waiting");
            say_wait(words, &link->wait, link + 1 < end ? link + 1 : NULL, link->who.pid);
        } else if (3 * queued > link->length) {
            say(words, "%s itself waited %s for a CPU", said ? " and" : ", which",
                DURATION(queued));
        } else if (!said && 2 * link->parts[THREAD_RUNNING] > link->length) {
            say(words, ", which was running");
        } else if (link->who.outside) {
            say(words, ", which is outside the recording");
        }
    }
}

static void say_blocked(const struct words *words, const struct waits *waits)
{
    const struct wait *wait = &waits->longest;
    say(words, "it %s %s", is_sleep(words, wait) ? "slept" : "waited", DURATION(waits->total));
    if (5 * waits->longest_length < 4 * waits->total)
        say(words, " over %s waits, the longest (%s)", GROUPED(waits->count),
            DURATION(waits->longest_length));

    say(words, " ");
    say_own_wait(words, waits);
    say_chain(words, waits);
}

static void say_runnable(const struct words *words)
{
    const struct evidence *slow = words->slow;
    const struct sum *top[2];
    size_t count = sums_top(&slow->rivals, top, 2);
    say(words, "it waited %s for a CPU", DURATION(slow->parts[THREAD_RUNNABLE]));
    if (!count)
        return;
    const struct sum *rival = top[0];
    if (!rival->a) {
        say(words, ", although CPU %u was idle: it was slow to wake, or a CPU limit applied",
            slow->queue_cpu);
        return;
    }
    if (5 * rival->amount < 4 * slow->parts[THREAD_RUNNABLE])
        say(words, ", %s of it", DURATION(rival->amount));
    say(words, " behind ");
    say_rival(words, rival);
    if (slow->rival.who.tid == rival->a)
        say_activity(words, ", which was ", &slow->rival, 1);
    if (count > 1 && top[1]->a && 4 * top[1]->amount > slow->parts[THREAD_RUNNABLE]) {
        say(words, ", and %s behind ", DURATION(top[1]->amount));
        say_rival(words, top[1]);
    }
}

static uint64_t running_in(const struct sum *span)
{
    return span ? excess(span->amount, span->extra) : 0;
}

/* The span that grew by at least half of `growth`, or NULL. */
static const struct name *grown_span(const struct words *words, uint64_t growth)
{
    FOR_EACH_VALUE (const struct sum, span, &words->slow->spans.map) {
        uint64_t usual = running_in(sum_find(&words->typical->spans, span->a, 0));
        if (2 * excess(running_in(span), usual) > growth)
            return span->what;
    }
    return NULL;
}

static void say_where(const struct words *words, uint64_t growth)
{
    const struct evidence *slow = words->slow;
    bool faulting = is_faulting(slow);
    uint64_t samples;
    const struct place *function =
        sums_top_function(&slow->functions, slow->faulting && faulting, &samples);
    const struct name *span = grown_span(words, growth);
    if (faulting && slow->faults)
        say(words, ", taking %s page faults", GROUPED(slow->faults));
    else if (faulting)
        say(words, ", taking page faults");
    if (function && (faulting || 3 * samples >= slow->samples)) {
        say(words, faulting                      ? " in "
                   : 2 * samples > slow->samples ? ", mostly in "
                                                 : ", partly in ");
        say_function(words, function);
        if (span && strcmp(span->text, function->function) != 0) {
            say(words, span->kind == KIND_SYSCALL ? " calling " : " within ");
            say_name(words, span);
        }
        say(words, " (%s of %s sample%s)", GROUPED(samples), GROUPED(slow->samples),
            slow->samples == 1 ? "" : "s");
    } else if (span) {
        say(words, ", mostly in ");
        say_name(words, span);
    }
}

static void say_cause(const struct words *words, const struct cause *cause)
{
    const char *time = DURATION(words->slow->parts[cause->state]);
    const struct sum *irq;
    if (cause->waits) {
        say_blocked(words, cause->waits);
    } else if (cause->state == THREAD_RUNNABLE) {
        say_runnable(words);
    } else if (cause->state == THREAD_RUNNING) {
        say(words, "it ran for %s", time);
        say_where(words, cause->excess);
    } else if (cause->state == THREAD_INTERRUPTED && sums_top(&words->slow->irqs, &irq, 1)) {
        say(words, "it was interrupted for %s, longest by ", time);
        say_irq(words, irq);
    } else {
        say(words, "the trace does not show whether it ran or waited for %s", time);
        const struct name *span = grown_span(words, cause->excess);
        if (span) {
            say(words, ", mostly in ");
            say_name(words, span);
        }
    }
}

static void rank(struct cause causes[2], struct cause cause)
{
    if (cause.excess > causes[0].excess) {
        causes[1] = causes[0];
        causes[0] = cause;
    } else if (cause.excess > causes[1].excess) {
        causes[1] = cause;
    }
}

void write_sentence(const struct words *words)
{
    const struct evidence *slow = words->slow;
    const struct subject *subject = words->subject;
    uint64_t duration = slow->of.end - slow->of.start;
    say_name(words, slow->of.label->name);
    say_quoted(words, slow->text);
    say(words, " took %s", DURATION(duration));
    if (subject->typical.label && duration > subject->median)
        say(words, ", %s more than the median", DURATION(duration - subject->median));
    else if (subject->typical.label)
        say(words, ", no more than the median");

    struct cause causes[2] = {0};
    for (enum thread_state state = 0; state < THREAD_STATES; state++) {
        if (state != THREAD_BLOCKED)
            rank(causes, (struct cause){state, NULL,
                                        excess(slow->parts[state], words->typical->parts[state])});
    }
    for (size_t i = 0; i < slow->wait_count; i++) {
        const struct waits *waits = slow->waits[i];
        rank(causes,
             (struct cause){THREAD_BLOCKED, waits, excess(waits->total, usual_wait(words, waits))});
    }
    /* On a busy machine, it is by running long that a thread comes to wait for its CPU. */
    bool is_root = causes[0].state == THREAD_RUNNABLE && causes[1].state == THREAD_RUNNING;
    uint64_t least = causes[0].excess / (is_root ? 4 * MINOR_CAUSE : MINOR_CAUSE);
    for (size_t i = 0; i < 2 && causes[i].excess > least; i++) {
        say(words, i ? "; and " : ": ");
        say_cause(words, &causes[i]);
    }
    say(words, ".");
}
