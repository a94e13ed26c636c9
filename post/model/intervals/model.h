/*
 * Inside the model. take.c sorts the hooks, labels.c names them, stack.c pairs them on a thread and
 * async.c across threads, gaps.c and frames.c find what can no longer be paired, threads.c keeps
 * each thread's stack, and model.c makes and frees the model. runs.c and summaries.c are fast paths
 * that bypass take.c.
 */
#pragma once

#include <sys/queue.h>

#include "names/probe_pairs.h"
#include "nrm2/calls.h"
#include "nrm2/util.h"
#include "post/model/intervals.h"
#include "post/model/selection.h"

#define NAME_BUCKETS 256
#define MOST_CROSSINGS 32
#define RECENT_THREADS 256
#define RECENT_LABELS 16384
#define SUMMARY_NAMES 16384
#define EPOCHS 256
#define LANES (NRM2_LANE_POSTED + 1)

/* What the model knows of one thread. */
struct thread_stack {
    uint32_t pid, tid, index;
    bool selected;
    bool fresh;       /* nothing has begun or ended since its stack was last unknown */
    bool execs;       /* its stack ends when the system call on top does */
    uint32_t cpu;     /* where it was last seen, */
    uint64_t alive;   /* and when */
    uint64_t changed; /* its last begin or end */
    uint64_t since;   /* its first begin or end since it was `fresh` */

    /* frames[0] stands for the thread itself, so that every interval has a parent. */
    struct interval *frames, *top, *last;
    uint32_t ancestors; /* frames at the bottom whose start was not seen */

    /* Intervals that a crossing interval took off the stack, oldest first. */
    struct interval *crossings;
    uint32_t crossing_count;
    uint64_t newest_crossing; /* its serial, or 0 */

    /* A gap concerns only the threads that were seen since the last such gap. */
    LIST_ENTRY(thread_stack) stirred, exposed[LANES];
    bool is_exposed;        /* in every lane */
    uint64_t spared[LANES]; /* no frame up to this serial is of that lane */

    uint32_t latest[NAME_BUCKETS]; /* the topmost frame by its name's ID; `same_bucket` goes on */
};

LIST_HEAD(thread_list, thread_stack);

#define THREAD_UNLIST(thread, link)    \
    do {                               \
        if ((thread)->link.le_prev)    \
            LIST_REMOVE(thread, link); \
        (thread)->link.le_prev = NULL; \
    } while (0)

struct lane_losses {
    uint64_t latest;
    struct thread_list exposed; /* the threads that came to its CPU, or wrote there, since then */
};

enum route {
    ROUTE_HOOKS = 1,   /* the class makes intervals or points */
    ROUTE_BETWEEN = 2, /* --between may name one of its hooks */
    ROUTE_NOTES = 4,   /* it tells of threads, names or gaps */
};

struct recent_label {
    uint64_t code, owner;
    const struct label *label;
    uint32_t name_id; /* this and `selected` are copied from the label's name */
    bool selected;
    uint8_t role; /* enum probe_role */
};

struct numbered {
    void **items;
    size_t count, capacity;
    struct keymap map;
};

struct intervals {
    struct interval_sink sink; /* empty before `setup.from` */
    uint64_t wakes;            /* `setup.from`, and UINT64_MAX after it */
    uint64_t serial;
    bool failed;
    bool by_hook;         /* the selection looks at CPUs or minor codes */
    bool has_gaps;        /* the recording lost or overwrote hooks */
    bool follows_threads; /* the dispatches so far tell where each thread ran */
    bool second_pass;
    uint8_t routes[NRM2_MAJORS];

    struct interval_setup setup;
    struct interval_sink wanted;
    const struct nrm2_info *info;
    enum nrm2_arch arch;

    struct keymap thread_stacks; /* by tid */
    struct thread_stack *recent[RECENT_THREADS];
    uint32_t thread_count;
    struct keymap async;
    struct keymap ancestry; /* by tid and `since`; the first pass fills it */
    size_t ancestor_count;
    struct lane_losses (*losses)[LANES]; /* by CPU, then those of any */
    struct thread_list stirred; /* since tracing last stopped; only these are in `recent` */

    struct texts texts;
    struct numbered names, labels;
    const struct label *between_labels[MOST_BETWEEN];
    uint32_t epochs[EPOCHS]; /* by pid; a step forgets that process's recent labels */
    struct recent_label recent_labels[RECENT_LABELS];
    uint64_t inside[SUMMARY_NAMES]; /* by name; all 0 except within summaries.c */
};

/* Both ends of an interval have one key. No key is 0. */
static inline uint64_t key_of(enum interval_kind kind, uint64_t identity)
{
    return (uint64_t)(kind + 1) << 56 ^ identity;
}

/* threads.c. What fails for want of memory sets `failed`, here and below. */
struct thread_stack *thread_stack_find(struct intervals *model, const struct nrm2_hook *hook);
void thread_stack_remove(struct intervals *model, uint32_t tid, uint64_t time);
void thread_stack_free(void *value);

static inline struct thread_stack *thread_stack_of(struct intervals *model,
                                                   const struct nrm2_hook *hook)
{
    struct thread_stack *thread = model->recent[hook->tid % RECENT_THREADS];
    return likely(thread && thread->tid == hook->tid) ? thread : thread_stack_find(model, hook);
}

static inline bool is_selected(const struct intervals *model, const struct thread_stack *thread,
                               const struct label *label, const struct nrm2_hook *hook)
{
    const struct selection *selection = model->setup.selection;
    return thread->selected && label->name->selected &&
           (likely(!model->by_hook) || (ranges_have(&selection->cpus, hook->cpu) &&
                                        ranges_have(&selection->minors, hook->minor)));
}

/* labels.c */
const struct label *label_add(struct intervals *model, enum interval_kind kind, const char *text,
                              const char *file, uint32_t line);
void label_resolve(struct intervals *model, struct recent_label *recent, enum interval_kind kind,
                   const struct nrm2_hook *hook);
void labels_forget(struct intervals *model, uint32_t pid);
void labels_free(struct intervals *model);

static inline uint64_t label_owner(const struct intervals *model, uint32_t pid)
{
    return (uint64_t)model->epochs[pid % EPOCHS] << 32 | pid;
}

static inline struct recent_label *recent_label(struct intervals *model, uint64_t code,
                                                uint32_t pid)
{
    return &model->recent_labels[((code + pid * 0x10001ull) * 0x9E3779B97F4A7C15ull >> 40) %
                                 RECENT_LABELS];
}

/* `identity` tells the hook from others of its kind and process. The label is NULL on failure. */
static inline const struct recent_label *label_of(struct intervals *model, enum interval_kind kind,
                                                  uint64_t identity, const struct nrm2_hook *hook)
{
    uint64_t code = key_of(kind, identity);
    uint64_t owner = label_owner(model, hook->pid);
    struct recent_label *recent = recent_label(model, code, hook->pid);
    if (unlikely(recent->code != code || recent->owner != owner)) {
        label_resolve(model, recent, kind, hook);
        recent->code = code;
        recent->owner = owner;
    }
    return recent;
}

/*
 * stack.c. A loose interval is one whose ends the programmer puts anywhere. The others follow the
 * machine's stack, so they cannot cross each other.
 */
void stack_begin(struct intervals *model, struct thread_stack *thread, const struct nrm2_hook *hook,
                 const struct label *label, uint64_t key, bool loose);
/* Ends the interval on top if the hook is plainly its end. Otherwise, stack_recover() is due. */
bool stack_end(struct intervals *model, struct thread_stack *thread, const struct nrm2_hook *hook,
               uint64_t key);
void stack_recover(struct intervals *model, struct thread_stack *thread,
                   const struct nrm2_hook *hook, const struct label *label, uint64_t key,
                   bool loose);
/* Ends `lowest` and every frame above it. */
void stack_cut(struct intervals *model, struct thread_stack *thread, const struct interval *lowest,
               uint64_t time, enum ending why);

/* frames.c: the lowest frame that the entry of a function shows to be over, or NULL. */
const struct interval *frames_left(const struct thread_stack *thread, uint64_t position,
                                   uint64_t key);

/* How many bytes higher on the machine's stack, which grows down, `new` is. */
static inline int32_t frame_rise(uint64_t old, uint64_t new)
{
    return (int32_t)(uint32_t)(new - old);
}

/* take.c */
void routes_choose(struct intervals *model);

/* async.c */
void async_take(struct intervals *model, const struct thread_stack *thread,
                const struct nrm2_hook *hook, const struct label *label);
void async_cut(struct intervals *model, uint64_t time, enum ending why);

/* gaps.c */
void gaps_note_loss(struct intervals *model, const struct nrm2_hook *hook);
/* Whether any CPU can lack hooks from after `time`, in one of these lanes. */
bool gaps_since(const struct intervals *model, unsigned lanes, uint64_t time);
/*
 * The thread is seen on `cpu`. Ends its intervals if hooks may be missing since it was last seen.
 */
void gaps_check(struct intervals *model, struct thread_stack *thread, uint32_t cpu, uint64_t time);
void gaps_note_dispatch(struct intervals *model, const struct nrm2_hook *hook);
void gaps_stop(struct intervals *model, uint64_t time);
