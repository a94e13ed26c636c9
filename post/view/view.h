/*
 * Inside the page's writer. take.c turns the models' callbacks into items, log.c lists the hooks,
 * rows.c keeps items and merges short ones, plan.c decides between the passes what will fit, and
 * write.c puts it all into the page, where page/data.js reads it. view.c runs the passes, and
 * tables.c has the threads and texts that the other files share.
 */
#pragma once

#include "names/growing.h"
#include "post/model/profile.h"
#include "post/model/states.h"
#include "post/text/texts.h"
#include "post/view.h"

#define ACTIVITY_BINS 400
#define FINE_BINS (ACTIVITY_BINS << 8)

/* Records of numbers, as the characters that stand in the page. A zeroed one is empty. */
struct series {
    char *digits;
    size_t size, capacity, records;
};

/* Beside each: the row's owner; an item's key; its value. */
enum row_kind {
    ROW_NEST,    /* thread; origin; self time */
    ROW_ASYNC,   /* 0; origin */
    ROW_STATE,   /* thread; enum page_state; a text that tells more */
    ROW_CPU,     /* CPU; the text of who ran; 1 + that thread, or 0 for an outsider */
    ROW_EVENT,   /* thread; origin; the text of its payload */
    ROW_COUNTER, /* process, with the name for a depth; origin; magnitude, negative with a flag */
    ROW_SAMPLE,  /* thread; innermost frame */
    ROW_LOSS,    /* 1 + CPU, or 0 for what was overwritten; nothing; hooks */
};

enum page_state {
    PAGE_UNKNOWN,
    PAGE_RUNNING,
    PAGE_WAITING,
    PAGE_BLOCKED,
    PAGE_INTERRUPTED
};

/* Below these, an interval's flags hold its enum ending. */
#define ITEM_START_UNSEEN 8u
#define ITEM_SUMMARY 16u /* it stands for `value` short ones, and has the key of the longest */

struct item {
    uint64_t start, end;
    uint32_t key, flags;
    uint64_t value;
};

/* Items in time order that do not overlap. */
struct row {
    enum row_kind kind;
    uint32_t owner, depth;
    struct series items;
    uint64_t end; /* of the latest item in `items` */
    /* Short items that wait to become a summary: the one that stands for them, and their bounds. */
    struct item best;
    uint64_t waiting, from, to;
};

struct view_thread {
    uint32_t number, pid, tid, name;
    uint32_t depth; /* of its open intervals */
};

struct slow {
    struct occurrence occurrence;
    uint32_t verdict, explanation; /* texts */
};

struct stretch {
    uint64_t from, to;
};

struct view {
    struct view_setup setup;
    const struct nrm2_info *info;
    bool second_pass, failed;
    struct states *states;

    /* From the first pass. */
    struct shortlists shortlists;
    uint64_t hooks, intervals, items, samples;
    uint64_t activity[FINE_BINS]; /* hooks over time */

    /* The plan. */
    struct subject *subjects; /* each name's slowest, then each name's second, and so on */
    struct slow *slowest;     /* in the same order */
    size_t slow_count;
    struct keymap slow_starts; /* by start and name */
    uint64_t grain;            /* shorter items are merged; 0 if all fit */
    struct stretch *spared; /* around the slowest intervals, where nothing is left out; in order */
    size_t spared_count;
    uint64_t log_room; /* for hooks outside the spared stretches */
    uint64_t stride;   /* one sample in this many is kept */
    char omission[512];

    struct keymap rows, threads, flows_out;
    struct texts pool;
    struct keymap text_ids;
    const char **texts; /* safe to show. Text 0 is empty */
    size_t text_count, text_capacity;
    struct output scratch;

    uint32_t *free_lanes; /* of async intervals */
    size_t free_lane_count, lane_count, lane_capacity;
    uint64_t (*last_hook)[NRM2_LANE_POSTED + 1]; /* by CPU and lane */
    struct series flows, log;
    struct series labels; /* name, start, thread or lane, and the text */
    uint64_t logged_time, samples_seen;

    struct profile profile;
    struct tick_tree frames; /* the profile's stacks by the text of their names, which is the key */
    uint32_t *frame_of;      /* by node of the profile */
    size_t framed, frame_capacity;
};

/* What fails for want of memory sets `failed`, here and below. */

/* tables.c */
struct view_thread *view_thread(struct view *view, uint32_t pid, uint32_t tid); /* never NULL */

/* Tasks are drawn as threads with IDs above any that Linux gives, one for each of their stacks. */
#define TASK_TID 0x40000000u
#define VIEW_TID(of) \
    ((of)->in_task && !name_is_async((of)->origin->name) ? TASK_TID + (of)->thread : (of)->tid)

static inline uint64_t page_time(const struct view *view, uint64_t time)
{
    return time > view->info->start_time ? time - view->info->start_time : 0;
}

static inline size_t activity_bin(const struct view *view, uint64_t time)
{
    uint64_t from = view->setup.from, span = view->setup.to - from + 1;
    double share = time > from ? (double)(time - from) / (double)span : 0;
    return share < 1 ? (size_t)(share * FINE_BINS) : FINE_BINS - 1;
}

/* The number of a traced text, and of what has been written to `scratch`. */
uint32_t view_text(struct view *view, const void *text, size_t size);
uint32_t view_string(struct view *view, const char *text); /* accepts NULL */
uint32_t view_scratch(struct view *view);

/* rows.c */
void series_add(struct view *view, struct series *series, const uint64_t *numbers, size_t count);
#define SERIES_ADD(view, series, ...)                         \
    series_add(view, series, (const uint64_t[]){__VA_ARGS__}, \
               sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
/* A `precious` item is never merged. */
void row_add(struct view *view, enum row_kind kind, uint32_t owner, uint32_t depth,
             struct item item, bool precious);
void row_flush(struct view *view, struct row *row);

/* take.c */
struct state_sink view_state_sink(struct view *view);

/* log.c. Takes a selected hook. */
void log_take(struct view *view, const struct nrm2_hook *hook);

/* plan.c */
void plan_make(struct view *view);
bool plan_spares(const struct view *view, uint64_t from, uint64_t to);
