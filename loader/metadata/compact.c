#include "loader/metadata/compact.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* A task at the time reached. The process's part is in the entry of its first thread. */
struct task {
    uint32_t tid, pid, creator;
    bool introduced; /* false for an outsider, of which the trace has only the name */
    bool ended;
    uint64_t born, process_ended;
    const struct record *name;
    const struct record **mappings; /* each is followed by its NRM2_MTE_MAPPING_FILE */
    size_t mapping_count;
    void *sites; /* a tsearch() tree of records. The library announces them anew after a fork */
};

struct replay {
    void *tasks; /* a tsearch() tree */
    const struct record *turned_on, *state;
    void *facts; /* the latest of each other kind, and for each interrupt */
    const struct records *source;
    struct records result;
    uint64_t horizon;
    bool failed;
};

static int compare_tasks(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    return (a->tid > b->tid) - (a->tid < b->tid);
}

static struct task *find(const struct replay *replay, uint32_t tid)
{
    struct task **found = tfind(&(struct task){.tid = tid}, &replay->tasks, compare_tasks);
    return found ? *found : NULL;
}

static struct task *find_or_add(struct replay *replay, uint32_t pid, uint32_t tid)
{
    struct task *task = find(replay, tid);
    if (task)
        return task;
    task = malloc(sizeof *task);
    if (task)
        *task = (struct task){.tid = tid, .pid = pid};
    if (!task || !tsearch(task, &replay->tasks, compare_tasks)) {
        free(task);
        replay->failed = true;
        return NULL;
    }
    return task;
}

/* The payload is the count of values, the site's number and its line. */
static int compare_sites(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    return (a->payload[1] > b->payload[1]) - (a->payload[1] < b->payload[1]);
}

static void keep_latest(struct replay *replay, void **tree, const struct record *record,
                        comparison_fn_t compare)
{
    const struct record **place = tsearch(record, tree, compare);
    if (place)
        *place = record;
    replay->failed |= !place;
}

static void leave_record(void *record)
{
    (void)record;
}

static void forget_sites(struct task *process)
{
    tdestroy(process->sites, leave_record);
    process->sites = NULL;
}

static void free_task(void *task)
{
    forget_sites(task);
    free(((struct task *)task)->mappings);
    free(task);
}

static bool resize_mappings(struct replay *replay, struct task *process, size_t count)
{
    const struct record **mappings = reallocarray(process->mappings, count + 1, sizeof(void *));
    if (mappings)
        process->mappings = mappings;
    replay->failed |= !mappings;
    return mappings;
}

static void begin_task(struct replay *replay, struct task *task, const struct record *record)
{
    forget_sites(task);
    *task = (struct task){.tid = task->tid,
                          .pid = record->ids >> 32,
                          .creator = record->payload[1],
                          .introduced = true,
                          .born = record->time,
                          .mappings = task->mappings};
    const struct task *parent = task->pid == task->tid ? find(replay, task->creator) : NULL;
    if (parent && parent->mapping_count && resize_mappings(replay, task, parent->mapping_count)) {
        task->mapping_count = parent->mapping_count;
        memcpy(task->mappings, parent->mappings, task->mapping_count * sizeof(void *));
    }
}

/* The payload is the count of values, pid, size, 0, 0 and address. */
static bool covers(const struct record *newer, const struct record *older)
{
    return newer->payload[5] <= older->payload[5] &&
           newer->payload[5] + newer->payload[2] >= older->payload[5] + older->payload[2];
}

static void add_mapping(struct replay *replay, struct task *process, const struct record *record)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->mapping_count; i++) {
        if (!covers(record, process->mappings[i]))
            process->mappings[kept++] = process->mappings[i];
    }
    process->mapping_count = kept;
    if (resize_mappings(replay, process, kept))
        process->mappings[process->mapping_count++] = record;
}

static uint64_t fact_key(const struct record *fact)
{
    uint64_t minor = nrm2_word_minor(fact->word);
    return minor << 32 | (minor == NRM2_FACT_IRQ ? (uint32_t)fact->payload[1] : 0);
}

static int compare_facts(const void *left, const void *right)
{
    return (fact_key(left) > fact_key(right)) - (fact_key(left) < fact_key(right));
}

static void replay_fact(struct replay *replay, const struct record *record)
{
    if (nrm2_word_minor(record->word) != NRM2_FACT_STATE) {
        keep_latest(replay, &replay->facts, record, compare_facts);
        return;
    }
    if (record->payload[0] == NRM2_STATE_ON && (!replay->state || !replay->state->payload[0]))
        replay->turned_on = record;
    replay->state = record;
}

static void replay_mte(struct replay *replay, const struct record *record)
{
    uint32_t minor = nrm2_word_minor(record->word), pid = record->ids >> 32;
    bool of_thread = minor == NRM2_MTE_TASK || minor == NRM2_MTE_NAME || minor == NRM2_MTE_EXIT;
    struct task *task = find_or_add(replay, pid, of_thread ? (uint32_t)record->ids : pid);
    if (!task)
        return;
    switch (minor) {
    case NRM2_MTE_TASK:
        begin_task(replay, task, record);
        break;
    case NRM2_MTE_NAME:
        /* A thread that calls exec takes over the ID of the first, which has ended. */
        task->name = record;
        task->pid = pid;
        task->ended = false;
        break;
    case NRM2_MTE_EXIT:
        task->ended = true;
        break;
    case NRM2_MTE_EXIT | NRM2_MINOR_EXIT:
        task->ended = true;
        /* fall through */
    case NRM2_MTE_EXEC:
        task->process_ended = record->time;
        task->mapping_count = 0;
        forget_sites(task);
        break;
    case NRM2_MTE_SITE:
        keep_latest(replay, &task->sites, record, compare_sites);
        break;
    case NRM2_MTE_MAPPING:
        add_mapping(replay, task, record);
        break;
    default:
        break;
    }
}

static const struct task *visited(const void *node, VISIT visit)
{
    return visit == postorder || visit == leaf ? *(const struct task *const *)node : NULL;
}

static void emit_task(const void *node, VISIT visit, void *context)
{
    struct replay *replay = context;
    const struct task *task = visited(node, visit);
    /* A process lives on, with its mappings, after its first thread. */
    if (!task || (task->ended && !task->mapping_count))
        return;
    const struct task *process = find(replay, task->pid);
    if (process && process != task && task->introduced && task->born < process->process_ended)
        return;
    uint64_t ids = nrm2_ids(task->pid, task->tid);
    if (task->introduced)
        records_add_task(&replay->result, ids, replay->horizon, task->creator,
                         (struct nrm2_bytes){0});
    if (task->name)
        records_copy(&replay->result, ids, &task->name->word, replay->horizon);
}

static void emit_mappings(const void *node, VISIT visit, void *context)
{
    struct replay *replay = context;
    const struct task *process = visited(node, visit);
    for (size_t i = 0; process && i < process->mapping_count; i++) {
        const struct record *mapping = process->mappings[i];
        const struct record *file = records_next(replay->source, mapping);
        uint64_t ids = nrm2_ids(process->tid, process->tid);
        size_t at = replay->result.size;
        records_copy(&replay->result, ids, &mapping->word, replay->horizon);
        /* It may have been inherited. */
        if (replay->result.size > at)
            ((struct record *)(replay->result.bytes + at))->payload[1] = process->tid;
        if (file && record_is(file, NRM2_MAJOR_MTE, NRM2_MTE_MAPPING_FILE))
            records_copy(&replay->result, ids, &file->word, replay->horizon);
    }
}

static void emit_latest(const void *node, VISIT visit, void *context)
{
    struct replay *replay = context;
    const struct record *site = *(const struct record *const *)node;
    if (visit == postorder || visit == leaf)
        records_copy(&replay->result, site->ids, &site->word, replay->horizon);
}

static void emit_sites(const void *node, VISIT visit, void *context)
{
    const struct task *process = visited(node, visit);
    if (process)
        twalk_r(process->sites, emit_latest, context);
}

static void keep(struct replay *replay, const struct record *record)
{
    if (record)
        records_copy(&replay->result, record->ids, &record->word, record->time);
}

void records_compact(struct records *records, uint64_t horizon)
{
    records_sort(records);
    struct replay replay = {.source = records, .horizon = horizon};
    const struct record *record = records_next(records, NULL);
    for (; record && record->time < horizon; record = records_next(records, record)) {
        if (nrm2_word_major(record->word) == NRM2_MAJOR_FACT)
            replay_fact(&replay, record);
        else
            replay_mte(&replay, record);
    }

    twalk_r(replay.facts, emit_latest, &replay);
    tdestroy(replay.facts, leave_record);
    if (replay.state && replay.state->payload[0] != NRM2_STATE_OFF) {
        keep(&replay, replay.turned_on);
        if (replay.state != replay.turned_on)
            keep(&replay, replay.state);
    }
    /* All tasks come before all mappings, so that none inherits any. */
    twalk_r(replay.tasks, emit_task, &replay);
    twalk_r(replay.tasks, emit_mappings, &replay);
    twalk_r(replay.tasks, emit_sites, &replay);
    tdestroy(replay.tasks, free_task);
    for (; record; record = records_next(records, record))
        keep(&replay, record);

    if (replay.failed || replay.result.dropped) {
        records_free(&replay.result);
        return;
    }
    records_free(records);
    *records = replay.result;
    records_sort(records);
}
