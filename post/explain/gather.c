/* The second pass: what each subject's own thread does. */
#include <stdlib.h>

#include "names/growing.h"
#include "post/explain/words.h"

static void add_wait(struct explainer *explainer, struct evidence *evidence,
                     const struct wait *wait, uint64_t start, uint64_t length)
{
    if (length > evidence->longest_wait) {
        evidence->longest_wait = length;
        evidence->waker_tid = wait->waker_tid;
    }
    struct waits *waits = NULL, *least = NULL;
    for (size_t i = 0; i < evidence->wait_count && !waits; i++) {
        struct waits *other = evidence->waits[i];
        if (waits_are_alike(&other->longest, wait) && other->longest.object == wait->object)
            waits = other;
        if (!least || other->total < least->total)
            least = other;
    }
    if (!waits && evidence->wait_count < MOST_WAITS) {
        waits = evidence->waits[evidence->wait_count] = calloc(1, sizeof *waits);
        evidence->wait_count += !!waits;
        explainer->failed |= !waits;
    } else if (!waits && least && least->total < length) {
        waits = memset(least, 0, sizeof *least);
    }
    if (!waits)
        return;
    waits->total += length;
    waits->count++;
    if (length > waits->longest_length) {
        waits->longest = *wait;
        waits->longest_length = length;
        waits->links = journal_chain(explainer, wait, start, start + length, waits->chain);
    }
}

static struct sum *span_sum(struct explainer *explainer, struct evidence *evidence,
                            const struct name *name)
{
    struct sum *sum = sum_of(explainer, &evidence->spans, name->id, 0);
    if (sum)
        sum->what = name;
    return sum;
}

static void add_time_away(struct explainer *explainer, struct evidence *evidence, uint64_t length)
{
    size_t depth;
    const struct interval *stack =
        intervals_stack(explainer->setup.intervals, evidence->of.tid, &depth);
    if (!depth || stack[depth - 1].serial <= evidence->serial)
        return;
    struct sum *sum = span_sum(explainer, evidence, stack[depth - 1].label->name);
    if (sum)
        sum->extra += length;
}

static void add_slice(struct explainer *explainer, const struct track *track,
                      struct evidence *evidence, const struct state_slice *slice)
{
    uint64_t length = overlap(slice->start, slice->end, evidence->of.start, evidence->of.end);
    uint64_t start = MAX(slice->start, evidence->of.start);
    if (!length || slice->state == THREAD_UNKNOWN)
        return;
    evidence->parts[slice->state] += length;
    if (slice->state != THREAD_RUNNING)
        add_time_away(explainer, evidence, length);
    if (slice->state == THREAD_BLOCKED) {
        struct wait wait = wait_of(explainer, slice);
        add_wait(explainer, evidence, &wait, start, length);
    } else if (slice->state == THREAD_RUNNABLE) {
        /* A preempted thread queues on the CPU where it ran, even if it moves in the end. */
        uint32_t cpu = slice->preempted && track->cpu != STATES_NO_CPU ? track->cpu : slice->cpu;
        if (cpu != STATES_NO_CPU)
            journal_rivals(explainer, evidence, cpu, start, start + length);
    } else if (slice->state == THREAD_INTERRUPTED) {
        struct sum *sum = sum_of(explainer, &evidence->irqs, slice->irq, slice->irq_number);
        if (sum) {
            sum->amount += length;
            sum->count++;
        }
    }
}

static void take_slice(void *context, const struct state_slice *slice)
{
    struct explainer *explainer = context;
    struct track *track = explainer->open ? track_of(explainer, slice->tid) : NULL;
    if (!track)
        return;
    struct note note = {
        .start = slice->start, .end = slice->end, .kind = NOTE_STATE, .state = slice->state};
    if (slice->state == THREAD_BLOCKED)
        note.wait = wait_of(explainer, slice);
    journal_add(explainer, &track->newest, &note);
    for (struct evidence *evidence = track->open; evidence; evidence = evidence->next)
        add_slice(explainer, track, evidence, slice);
    track->cpu = slice->cpu;
}

static void take_cpu_slice(void *context, const struct cpu_slice *slice)
{
    struct explainer *explainer = context;
    if (explainer->open)
        journal_add(explainer, &explainer->cpu_newest[slice->cpu],
                    &(struct note){
                        .start = slice->start, .end = slice->end, .kind = NOTE_CPU, .cpu = *slice});
}

/* An async interval's last thread is not known as it begins. */
static uint64_t identity(const struct label *label, uint32_t pid, uint32_t tid)
{
    return (uint64_t)label->id << 32 | (label->name->kind == KIND_ASYNC ? pid : tid);
}

static struct evidence *evidence_of(const struct explainer *explainer,
                                    const struct occurrence *occurrence)
{
    return keymap_get(&explainer->evidence, occurrence->start,
                      identity(occurrence->label, occurrence->pid, occurrence->tid));
}

static struct evidence *evidence_if_wanted(const struct explainer *explainer,
                                           const struct interval *interval)
{
    if (!explainer->wanted[interval->start % WANTED_BUCKETS] || interval->start_unseen)
        return NULL;
    return keymap_get(&explainer->evidence, interval->start,
                      identity(interval->label, interval->pid, interval->tid));
}

static void take_begin(void *context, struct interval *interval)
{
    struct explainer *explainer = context;
    if (interval->label->name->kind == KIND_PROBE || interval->label->name->kind == KIND_BETWEEN)
        explainer->probe_serial = interval->serial;
    struct evidence *evidence = evidence_if_wanted(explainer, interval);
    struct track *track =
        evidence && !evidence->serial ? track_of(explainer, evidence->of.tid) : NULL;
    if (!track)
        return;
    evidence->next = track->open;
    evidence->open = true;
    evidence->serial = interval->serial;
    track->open = evidence;
    explainer->open++;
}

static void take_last_end(void *context, const struct interval *interval)
{
    struct explainer *explainer = context;
    struct evidence *evidence = evidence_if_wanted(explainer, interval);
    if (!evidence || !evidence->open || interval->serial != evidence->serial ||
        interval->end < evidence->of.end)
        return;
    struct track *track = track_of(explainer, evidence->of.tid);
    struct state_slice slice;
    if (states_peek(explainer->states, track->tid, interval->end, &slice))
        add_slice(explainer, track, evidence, &slice);
    struct evidence **link = &track->open;
    while (*link != evidence)
        link = &(*link)->next;
    *link = evidence->next;
    evidence->who = who_is(explainer, evidence->of.pid, evidence->of.tid);
    evidence->open = false;
    explainer->open--;
    explainer->ended++;
}

static void take_end(void *context, const struct interval *interval)
{
    struct explainer *explainer = context;
    struct track *track = explainer->open ? track_of(explainer, interval->tid) : NULL;
    if (!track)
        return;
    const struct name *name = interval->label->name;
    if (!interval->recursion)
        journal_add(explainer, &track->newest,
                    &(struct note){.start = interval->start,
                                   .end = interval->end,
                                   .kind = NOTE_SPAN,
                                   .depth = interval->depth,
                                   .span = {name, track_text(explainer, track, interval->serial)}});
    for (struct evidence *evidence = track->open; evidence; evidence = evidence->next) {
        struct sum *sum =
            interval->serial > evidence->serial ? span_sum(explainer, evidence, name) : NULL;
        if (sum) {
            sum->amount += interval->self;
            sum->count++;
            evidence->children += interval->self;
        }
    }
    take_last_end(explainer, interval);
}

struct interval_sink explainer_sink(struct explainer *explainer)
{
    return (struct interval_sink){.context = explainer,
                                  .begin = take_begin,
                                  .end = take_end,
                                  .async_begin = take_begin,
                                  .async_end = take_last_end,
                                  .crossed = take_last_end};
}

static void take_tick(struct explainer *explainer, struct track *track,
                      const struct nrm2_hook *hook)
{
    struct sample sample = sample_of(*explainer->setup.translator, hook);
    journal_add(explainer, &track->newest,
                &(struct note){
                    .start = hook->time, .end = hook->time, .kind = NOTE_SAMPLE, .sample = sample});
    for (struct evidence *evidence = track->open; evidence; evidence = evidence->next) {
        evidence->samples++;
        evidence->faulting += sample.faulting;
        sums_add_sample(explainer, &evidence->functions, sample);
    }
}

/* A probe's string, such as the text of a query, tells this interval from others of its name. */
static void take_text(struct explainer *explainer, struct track *track, struct nrm2_buffer text)
{
    const char *bytes = text.data;
    size_t size = MIN(text.size, PROBE_TEXT);
    while (size && size < text.size && (bytes[size] & 0xC0) == 0x80)
        size--;
    const char *tail = size < text.size ? "..." : "";
    memcpy(mempcpy(track->text, bytes, size), tail, strlen(tail) + 1);
    track->text_serial = explainer->probe_serial;
    if (track->open && track->open->serial == track->text_serial)
        track->open->text = track_text(explainer, track, track->text_serial);
}

static __attribute__((noinline)) void take_kernel_hook(struct explainer *explainer,
                                                       const struct nrm2_hook *hook)
{
    bool has_text = hook->major == NRM2_MAJOR_PROBE && explainer->probe_serial &&
                    hook->buffer_count && hook->buffers[0].size;
    struct track *track = has_text || explainer->open ? track_of(explainer, hook->tid) : NULL;
    if (!track)
        return;
    if (has_text)
        take_text(explainer, track, hook->buffers[0]);
    else if (hook->major == NRM2_MAJOR_TPROF && hook->value_count >= 3)
        take_tick(explainer, track, hook);
    for (struct evidence *evidence = track->open; evidence; evidence = evidence->next)
        evidence->faults += hook->major == NRM2_MAJOR_FAULT;
}

bool explainer_take(struct explainer *explainer, const struct nrm2_hook *hook)
{
    explainer->has_major[hook->major % NRM2_MAJORS] = true;
    if (hook->major == NRM2_MAJOR_TPROF || hook->major == NRM2_MAJOR_FAULT ||
        hook->major == NRM2_MAJOR_PROBE)
        take_kernel_hook(explainer, hook);
    explainer->probe_serial = 0;
    while (explainer->starts[explainer->passed] < hook->time)
        explainer->passed++;
    return states_take(explainer->states, hook) && !explainer->failed;
}

static void want(struct explainer *explainer, const struct occurrence *occurrence)
{
    if (evidence_of(explainer, occurrence))
        return;
    uint64_t owner = identity(occurrence->label, occurrence->pid, occurrence->tid);
    struct evidence *evidence = table_add(&explainer->evidence, occurrence->start, owner,
                                          sizeof *evidence, &explainer->failed);
    if (!evidence)
        return;
    evidence->of = *occurrence;
    evidence->who = (struct who){occurrence->pid, occurrence->tid, "", false};
    explainer->wanted[occurrence->start % WANTED_BUCKETS] = true;
    explainer->starts[explainer->evidence.count - 1] = occurrence->start;
}

struct explainer *explainer_new(const struct explain_setup *setup, const struct subject *subjects,
                                size_t count)
{
    struct explainer *explainer = calloc(1, sizeof *explainer);
    if (!explainer)
        return NULL;
    explainer->setup = *setup;
    explainer->states =
        states_new(setup->trace, &(struct state_sink){explainer, take_slice, take_cpu_slice});
    explainer->explanations = calloc(count + 1, sizeof *explainer->explanations);
    explainer->starts = calloc(2 * count + 1, sizeof *explainer->starts);
    explainer->failed = !explainer->states || !explainer->starts || !explainer->explanations ||
                        !journal_open(explainer);
    for (; !explainer->failed && explainer->count < count; explainer->count++) {
        const struct subject *subject = &subjects[explainer->count];
        explainer->explanations[explainer->count].subject = *subject;
        want(explainer, &subject->slow);
        if (subject->typical.label)
            want(explainer, &subject->typical);
    }
    if (explainer->failed) {
        explainer_free(explainer);
        return NULL;
    }
    qsort(explainer->starts, explainer->evidence.count, sizeof *explainer->starts, compare_u64);
    explainer->starts[explainer->evidence.count] = UINT64_MAX;
    return explainer;
}

uint64_t explainer_idle_until(const struct explainer *explainer)
{
    return explainer->open ? 0 : excess(explainer->starts[explainer->passed], 1);
}

bool explainer_has_all(const struct explainer *explainer)
{
    return explainer->ended == explainer->evidence.count;
}

static char *written(struct explainer *explainer, struct words *words,
                     void (*write)(const struct words *))
{
    char *text = NULL;
    size_t size;
    words->to = open_memstream(&text, &size);
    if (words->to)
        write(words);
    explainer->failed |= !words->to || fclose(words->to);
    return text;
}

const struct explanation *explainer_finish(struct explainer *explainer)
{
    FOR_EACH_VALUE (struct evidence, evidence, &explainer->evidence) {
        evidence->parts[THREAD_UNKNOWN] = evidence->of.end - evidence->of.start;
        for (enum thread_state state = 0; state < THREAD_UNKNOWN; state++)
            evidence->parts[THREAD_UNKNOWN] -= evidence->parts[state];
    }
    static const struct evidence nothing;
    for (size_t i = 0; i < explainer->count; i++) {
        struct explanation *explanation = &explainer->explanations[i];
        const struct subject *subject = &explanation->subject;
        const struct evidence *slow = evidence_of(explainer, &subject->slow);
        const struct evidence *typical =
            subject->typical.label ? evidence_of(explainer, &subject->typical) : slow;
        struct words words = {
            .explainer = explainer,
            .subject = subject,
            .slow = slow,
            .typical = typical == slow ? &nothing : typical,
        };
        memcpy(explanation->parts, words.slow->parts, sizeof explanation->parts);
        explanation->waker_tid = words.slow->waker_tid;
        explanation->sentence = written(explainer, &words, write_sentence);
        explanation->details = written(explainer, &words, write_details);
        explanation->advice = written(explainer, &words, write_advice);
    }
    return explainer->failed ? NULL : explainer->explanations;
}

static void evidence_free(void *value)
{
    struct evidence *evidence = value;
    sums_free(&evidence->spans);
    sums_free(&evidence->functions);
    sums_free(&evidence->rivals);
    sums_free(&evidence->irqs);
    for (size_t i = 0; i < evidence->wait_count; i++)
        free(evidence->waits[i]);
    free(evidence);
}

void explainer_free(struct explainer *explainer)
{
    if (!explainer)
        return;
    for (size_t i = 0; i < explainer->count; i++) {
        free(explainer->explanations[i].sentence);
        free(explainer->explanations[i].details);
        free(explainer->explanations[i].advice);
    }
    free(explainer->explanations);
    states_free(explainer->states);
    keymap_free(&explainer->evidence, evidence_free);
    keymap_free(&explainer->tracks, free);
    texts_free(&explainer->texts);
    free(explainer->starts);
    free(explainer->notes);
    free(explainer->cpu_newest);
    free(explainer);
}
