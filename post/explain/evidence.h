/*
 * Inside the explainer. gather.c follows the second pass and adds up what each subject's own thread
 * does. Who will end a wait is not known until it ends, so journal.c keeps the recent past of every
 * thread and CPU, and looks back into it. sentence.c and details.c put the evidence into words.
 */
#pragma once

#include "nrm2/format.h"
#include "nrm2/util.h"
#include "post/explain.h"
#include "post/text/texts.h"

#define MOST_LINKS 6  /* of a chain of wakers */
#define MOST_WAITS 16 /* kinds of wait, for one interval */
#define MOST_PATH 4
#define PROBE_TEXT 100

/* Sums by a pair of keys. A zeroed table is empty. */
struct sums {
    struct keymap map;
};

struct sum {
    uint64_t a, b;
    const void *what, *detail; /* each table says what these are */
    uint64_t amount, count, extra;
};

/* A function of the program itself, and where the CPU was below it. */
struct sample {
    const struct place *own, *leaf;
    bool faulting;
};

struct who {
    uint32_t pid, tid;
    const char *name;
    bool outside; /* the recorded scope */
};

/* One blocked slice. */
struct wait {
    const struct name *span;      /* the program's innermost, or NULL */
    const struct name *primitive; /* the pthread call, or NULL */
    uint64_t object;
    uint32_t call, waker_pid, waker_tid;
    uint8_t task_state, wake;
};

/* What a thread did while another waited for it. */
struct activity {
    struct who who;
    uint64_t length, parts[THREAD_STATES];
    const struct name *path[MOST_PATH]; /* the spans that cover most of it, innermost first */
    size_t depth;
    const char *text;             /* the string of a probe among those spans, or NULL */
    const struct place *function; /* with most of the samples, or NULL */
    uint64_t samples, function_samples, faulting;
    struct wait wait; /* the thread's longest */
    uint64_t wait_start, wait_end;
};

/* The waits in one call and one span. The chain of wakers is that of the longest wait. */
struct waits {
    struct wait longest;
    uint64_t total, count, longest_length;
    struct activity chain[MOST_LINKS];
    size_t links;
};

struct evidence {
    struct occurrence of;
    uint64_t serial;       /* in this pass, once it has begun */
    struct evidence *next; /* among the subjects that are open on the same thread */
    bool open;
    struct who who;
    const char *text; /* of the probe that began it, or NULL */
    uint64_t parts[THREAD_STATES];
    uint64_t children; /* the self times in `spans`, together */

    struct sums spans;     /* what: name. amount: self time; extra: of that, not running */
    struct sums functions; /* what, detail: a sample's places. b: faulting. amount: samples */
    struct sums rivals;    /* a: tid. what: the name. b: outside. amount: time; extra: pid */
    struct sums irqs;      /* a, b: kind and number. amount: time */
    uint64_t samples, faulting, faults;

    struct waits *waits[MOST_WAITS];
    size_t wait_count;
    uint64_t longest_wait, longest_queue;
    uint32_t waker_tid, queue_cpu;
    struct activity rival; /* who ran for most of the subject's longest wait for a CPU */
};

enum note_kind {
    NOTE_STATE,
    NOTE_SPAN,
    NOTE_SAMPLE,
    NOTE_CPU,
};

struct note {
    uint64_t previous; /* the number of the same thread's or CPU's note before it, or 0 */
    uint64_t start, end;
    uint8_t kind, state;
    uint32_t depth;
    union {
        struct wait wait;
        struct sample sample;
        struct {
            const struct name *name;
            const char *text;
        } span;
        struct cpu_slice cpu;
    };
};

struct track {
    uint32_t tid, cpu; /* where it last ran */
    uint64_t newest;   /* the number of the thread's latest note */
    struct evidence *open;
    uint64_t text_serial; /* of the latest interval that a probe with a string began */
    char text[PROBE_TEXT + sizeof "..."];
};

#define WANTED_BUCKETS 65536

struct explainer {
    struct explain_setup setup;
    struct states *states;
    struct explanation *explanations;
    size_t count;
    bool failed;

    struct keymap evidence;      /* by start, and label and owner */
    uint64_t *starts;            /* of the evidence, in order */
    size_t open, ended, passed;  /* `passed` counts the starts that lie behind */
    bool wanted[WANTED_BUCKETS]; /* by start; spares most lookups */
    uint64_t probe_serial;       /* of an interval that the current hook began */
    bool has_major[NRM2_MAJORS];

    struct keymap tracks; /* by tid */
    struct track *recent;
    struct note *notes; /* a ring */
    uint64_t note_count;
    uint64_t *cpu_newest;
    struct texts texts;
};

/* sums.c. What fails for want of memory sets `failed`, here and below. */
struct sum *sum_of(struct explainer *explainer, struct sums *sums, uint64_t a, uint64_t b);
const struct sum *sum_find(const struct sums *sums, uint64_t a, uint64_t b);
/* Stores the `most` sums with the largest amounts, in order, and returns how many. */
size_t sums_top(const struct sums *sums, const struct sum **top, size_t most);
void sums_free(struct sums *sums);
void sums_add_sample(struct explainer *explainer, struct sums *functions, struct sample sample);
/* The program's function with the most samples, or NULL. */
const struct place *sums_top_function(const struct sums *functions, bool only_faulting,
                                      uint64_t *samples);

/* samples.c */
struct sample sample_of(struct translator *translator, const struct nrm2_hook *tick);

/* journal.c */
bool journal_open(struct explainer *explainer);
void journal_add(struct explainer *explainer, uint64_t *newest, const struct note *note);
struct track *track_of(struct explainer *explainer, uint32_t tid);
const char *track_text(struct explainer *explainer, const struct track *track, uint64_t serial);
struct who who_is(struct explainer *explainer, uint32_t pid, uint32_t tid);
struct wait wait_of(const struct explainer *explainer, const struct state_slice *slice);
/* Follows the wakers from the one that ended `wait`, and returns the number of links. */
size_t journal_chain(struct explainer *explainer, const struct wait *wait, uint64_t start,
                     uint64_t end, struct activity chain[MOST_LINKS]);
/* Adds who had the CPU in that time to the evidence. */
void journal_rivals(struct explainer *explainer, struct evidence *evidence, uint32_t cpu,
                    uint64_t start, uint64_t end);

static inline uint64_t overlap(uint64_t start, uint64_t end, uint64_t from, uint64_t to)
{
    start = MAX(start, from);
    end = MIN(end, to);
    return excess(end, start);
}

/* Whether the thread mostly waited, and in one piece large enough to stand for the whole. */
static inline bool activity_is_wait(const struct activity *activity)
{
    return 2 * activity->parts[THREAD_BLOCKED] > activity->length &&
           4 * (activity->wait_end - activity->wait_start) > activity->length;
}

static inline bool waits_are_alike(const struct wait *a, const struct wait *b)
{
    return a->call == b->call && a->span == b->span && a->primitive == b->primitive;
}
