/* The lines under the sentence: each part beside the typical interval's, and what it holds. */
#include "post/explain/words.h"

#define MOST_LINES 5
/* A part below this share of the interval gets no line of its own. */
#define SMALL_SHARE 100
#define NO_FIGURE UINT64_MAX

static bool matters(const struct words *words, uint64_t time)
{
    return time && time >= (words->slow->of.end - words->slow->of.start) / SMALL_SHARE;
}

static void start_line(const struct words *words, uint64_t time, uint64_t usual, int indent)
{
    say(words, "%9s", time == NO_FIGURE ? "" : time ? DURATION(time) : "-");
    if (words->typical->of.label)
        say(words, " %9s", usual == NO_FIGURE ? "" : usual ? DURATION(usual) : "-");
    say(words, "  %*s", 2 * indent, "");
}

static void say_times(const struct words *words, uint64_t count)
{
    if (count > 1)
        say(words, ", %s times", GROUPED(count));
}

static void write_samples(const struct words *words)
{
    const struct evidence *slow = words->slow;
    const struct sum *top[MOST_LINES];
    for (size_t i = 0, count = sums_top(&slow->functions, top, MOST_LINES); i < count; i++) {
        const struct place *own = top[i]->what, *leaf = top[i]->detail;
        start_line(words, NO_FIGURE, NO_FIGURE, 1);
        say(words, "%s of %s sample%s: ", GROUPED(top[i]->amount), GROUPED(slow->samples),
            slow->samples == 1 ? "" : "s");
        say_function(words, own);
        if (top[i]->b) {
            say(words, " > a page fault");
        } else if (leaf->function_id != own->function_id) {
            say(words, " > ");
            say_function(words, leaf);
            say(words, "%s", leaf->kernel ? " in the kernel" : "");
        }
        say(words, "\n");
    }
    if (slow->faults) {
        start_line(words, NO_FIGURE, NO_FIGURE, 1);
        say(words, "page faults: %s", GROUPED(slow->faults));
        if (words->typical->of.label)
            say(words, ", against %s", GROUPED(words->typical->faults));
        say(words, "\n");
    }
}

static void write_rivals(const struct words *words)
{
    const struct sum *top[MOST_LINES];
    size_t count = sums_top(&words->slow->rivals, top, MOST_LINES);
    for (size_t i = 0; i < count && matters(words, top[i]->amount); i++) {
        start_line(words, top[i]->amount, NO_FIGURE, 1);
        say(words, top[i]->a ? "behind " : "while the CPU was idle");
        if (top[i]->a)
            say_rival(words, top[i]);
        if (top[i]->a && words->slow->rival.who.tid == top[i]->a)
            say_activity(words, ", ", &words->slow->rival, MOST_PATH);
        say(words, "\n");
    }
}

static void write_link(const struct words *words, const struct waits *waits, size_t number)
{
    const struct activity *link = &waits->chain[number];
    start_line(words, NO_FIGURE, NO_FIGURE, 2 + number);
    say_who(words, link->who);
    if (link->who.outside) {
        say(words, " is outside the recording\n");
        return;
    }
    say(words, " meanwhile:");
    const char *lead = " ";
    for (enum thread_state state = 0; state < THREAD_STATES; state++) {
        if (link->parts[state] > link->length / SMALL_SHARE) {
            say(words, "%s%s %s", lead, DURATION(link->parts[state]), thread_state_name(state));
            lead = ", ";
        }
    }
    say_activity(words, "; ", link, MOST_PATH);
    say(words, "\n");
    if (activity_is_wait(link)) {
        start_line(words, NO_FIGURE, NO_FIGURE, 2 + number);
        say(words, "it waited %s ", DURATION(link->wait_end - link->wait_start));
        say_wait(words, &link->wait, number + 1 < waits->links ? link + 1 : NULL, link->who.pid);
        say(words, "\n");
    }
}

static void write_waits(const struct words *words)
{
    const struct evidence *slow = words->slow;
    bool written[MOST_WAITS] = {0};
    for (size_t line = 0; line < MOST_LINES && line < slow->wait_count; line++) {
        size_t next = 0;
        for (size_t i = 1; i < slow->wait_count; i++) {
            if (written[next] || (!written[i] && slow->waits[i]->total > slow->waits[next]->total))
                next = i;
        }
        const struct waits *waits = slow->waits[next];
        written[next] = true;
        if (!matters(words, waits->total))
            return;
        start_line(words, waits->total, usual_wait(words, waits), 1);
        if (waits->count > 1)
            say(words, "%s waits, the longest (%s) ", GROUPED(waits->count),
                DURATION(waits->longest_length));
        say_own_wait(words, waits);
        say(words, "\n");
        for (size_t i = 0; i < waits->links; i++)
            write_link(words, waits, i);
    }
}

static void write_irqs(const struct words *words)
{
    const struct sum *top[MOST_LINES];
    size_t count = sums_top(&words->slow->irqs, top, MOST_LINES);
    for (size_t i = 0; i < count && matters(words, top[i]->amount); i++) {
        const struct sum *usual = sum_find(&words->typical->irqs, top[i]->a, top[i]->b);
        start_line(words, top[i]->amount, usual ? usual->amount : 0, 1);
        say(words, "by ");
        say_irq(words, top[i]);
        say_times(words, top[i]->count);
        say(words, "\n");
    }
}

static uint64_t own_time(const struct evidence *evidence)
{
    return excess(evidence->of.end - evidence->of.start, evidence->children);
}

static void write_spans(const struct words *words)
{
    const struct sum *top[MOST_LINES];
    size_t count = sums_top(&words->slow->spans, top, MOST_LINES);
    if (!count)
        return;
    start_line(words, NO_FIGURE, NO_FIGURE, 0);
    say(words, "the same time by span, each without those inside it:\n");
    for (size_t i = 0; i < count && matters(words, top[i]->amount); i++) {
        const struct sum *usual = sum_find(&words->typical->spans, top[i]->a, 0);
        start_line(words, top[i]->amount, usual ? usual->amount : 0, 1);
        say_name(words, top[i]->what);
        say_times(words, top[i]->count);
        say(words, "\n");
    }
    start_line(words, own_time(words->slow), own_time(words->typical), 1);
    say_name(words, words->slow->of.label->name);
    say(words, " itself\n");
}

static void write_heading(const struct words *words)
{
    const struct evidence *slow = words->slow;
    const struct label *label = slow->of.label;
    const char *start =
        SECONDS(excess(slow->of.start, nrm2_get_info(words->explainer->setup.trace)->start_time));
    say(words, "%9s", "this one");
    if (words->typical->of.label)
        say(words, " %9s", "typical");
    say(words, "  at %s s, %s ", start, label->name->kind == KIND_ASYNC ? "ended by" : "on");
    say_who(words, slow->who);
    if (label->file) {
        say(words, ", ");
        say_traced(words, label->file);
        say(words, ":%u", label->line);
    }
    say(words, "\n");
}

void write_details(const struct words *words)
{
    static void (*const contents[THREAD_STATES])(const struct words *) = {
        [THREAD_RUNNING] = write_samples,
        [THREAD_RUNNABLE] = write_rivals,
        [THREAD_BLOCKED] = write_waits,
        [THREAD_INTERRUPTED] = write_irqs,
    };
    write_heading(words);
    for (enum thread_state state = 0; state < THREAD_STATES; state++) {
        uint64_t time = words->slow->parts[state], usual = words->typical->parts[state];
        if (!time && !usual)
            continue;
        start_line(words, time, usual, 0);
        say(words, "%s\n", thread_state_name(state));
        if (contents[state])
            contents[state](words);
        else if (!words->slow->parts[THREAD_RUNNING])
            write_samples(words);
    }
    write_spans(words);
}
