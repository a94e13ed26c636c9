/* Intervals, points, states, samples and losses become the items of rows. */
#include <inttypes.h>
#include <stdlib.h>

#include "post/text/escape.h"
#include "post/view/view.h"

#define LABEL_SHARE 10 /* of the limit */
#define LONGEST_LABEL 256

/* ---- Intervals ---- */

/* What tells the interval from others of its name. A page keeps only so many of these. */
static void add_label(struct view *view, const struct interval *interval, uint32_t row,
                      bool is_slow)
{
    bool has_id = interval->origin->name->kind == KIND_ASYNC;
    bool has_task = interval_has_task(interval) && !interval->depth;
    if ((!has_id && !has_task && !interval->label) ||
        (!is_slow && view->labels.records >= view->setup.limit / LABEL_SHARE))
        return;
    struct output *out = &view->scratch;
    if (has_id)
        output_format(out, " #%" PRIu64, interval->object);
    if (interval->label) {
        output_char(out, ' ');
        escape_quoted(out, interval->label,
                      strnlen(interval->label, is_slow ? SIZE_MAX : LONGEST_LABEL));
    }
    if (has_task)
        output_format(out, " in task %" PRIu64, interval->task);
    SERIES_ADD(view, &view->labels, interval->origin->id, page_time(view, interval->start), row,
               view_scratch(view));
}

static void add_interval(struct view *view, const struct interval *interval, enum row_kind kind,
                         uint32_t owner, uint32_t depth)
{
    uint32_t name = interval->origin->name->id;
    if (!view->second_pass) {
        view->intervals++;
        shortlists_end(&view->shortlists, interval);
    }
    if (view->second_pass)
        add_label(view, interval, kind == ROW_NEST ? owner : depth,
                  keymap_get(&view->slow_starts, interval->start, name));
    uint32_t flags = interval->ending | (interval->start_unseen ? ITEM_START_UNSEEN : 0);
    row_add(view, kind, owner, depth,
            (struct item){interval->start, interval->end, interval->origin->id, flags,
                          kind == ROW_NEST ? interval->self : 0},
            view->grain && keymap_get(&view->slow_starts, interval->start, name));
}

/* Depths count only what is selected, so that the chart has no holes. */
static void begin(void *context, struct interval *interval)
{
    struct view *view = context;
    if (interval->selected)
        view_thread(view, interval->pid, VIEW_TID(interval))->depth++;
}

static void end(void *context, const struct interval *interval)
{
    if (!interval->selected)
        return;
    struct view_thread *thread = view_thread(context, interval->pid, VIEW_TID(interval));
    add_interval(context, interval, ROW_NEST, thread->number, --thread->depth);
}

/* The interval's tag is its lane: a row that no other interval uses while it lasts. */
static void async_begin(void *context, struct interval *interval)
{
    struct view *view = context;
    if (!interval->selected)
        return;
    interval->tag =
        view->free_lane_count ? view->free_lanes[--view->free_lane_count] : view->lane_count++;
}

static void async_end(void *context, const struct interval *interval)
{
    struct view *view = context;
    uint32_t lane = interval->tag;
    if (!interval->selected)
        return;
    add_interval(view, interval, ROW_ASYNC, 0, lane);
    if (array_extend(&view->free_lanes, &view->lane_capacity, view->free_lane_count, sizeof lane,
                     &view->failed))
        view->free_lanes[view->free_lane_count++] = lane;
}

static void crossed(void *context, const struct interval *interval)
{
    struct view *view = context;
    if (!view->second_pass)
        shortlists_crossed(&view->shortlists, interval);
}

/* ---- Points ---- */

struct flow_end {
    uint64_t time;
    uint32_t thread, depth;
};

static void add_flow(struct view *view, const struct point *point)
{
    const struct view_thread *thread = view_thread(view, point->hook->pid, point->hook->tid);
    struct flow_end here = {page_time(view, point->hook->time), thread->number, thread->depth};
    struct flow_end *out = keymap_remove(&view->flows_out, point->value, 0);
    bool kept = view->log_room || plan_spares(view, point->hook->time, point->hook->time);
    if (kept && out && point->flows_in)
        SERIES_ADD(view, &view->flows, out->time, out->thread, out->depth, here.time, here.thread,
                   here.depth);
    free(out);
    if (!point->flows_in && view->flows_out.count < view->setup.limit &&
        (out = table_need(&view->flows_out, point->value, 0, sizeof *out, &view->failed)))
        *out = here;
}

static void add_point(void *context, const struct point *point)
{
    struct view *view = context;
    const struct nrm2_hook *hook = point->hook;
    const struct name *name = point->origin->name;
    struct item item = {hook->time, hook->time, point->origin->id, 0, 0};
    if (!point->selected)
        return;
    if (!view->second_pass)
        statistics_point(&view->shortlists.statistics, point);
    if (name->kind == KIND_FLOW) {
        if (view->second_pass)
            add_flow(view, point);
    } else if (name->kind == KIND_COUNTER) {
        item.flags = point->value < 0;
        item.value = item.flags ? -(uint64_t)point->value : (uint64_t)point->value;
        row_add(view, ROW_COUNTER, hook->pid, name->id, item, false);
    } else {
        if (view->second_pass && name->kind == KIND_EVENT && !view->grain) {
            output_format(&view->scratch, "%" PRId64 " ", point->value);
            escape_text(&view->scratch, point->text.data, point->text.size, ESCAPE_PLAIN);
            item.value = view_scratch(view);
        }
        row_add(view, ROW_EVENT, view_thread(view, hook->pid, hook->tid)->number, 0, item, false);
    }
}

struct interval_sink view_sink(struct view *view)
{
    return (struct interval_sink){
        view, begin, end, async_begin, async_end, crossed, .point = add_point};
}

/* ---- States ---- */

static void put_thread(struct view *view, uint32_t tid)
{
    struct nrm2_buffer name = threads_name(view->setup.threads, tid);
    escape_text(&view->scratch, name.data, name.size, ESCAPE_PLAIN);
    output_format(&view->scratch, "%s %u", name.size ? "" : "thread", tid);
}

static void put_cause(struct view *view, const struct state_slice *slice)
{
    struct wait_reading wait;
    wait_read(&wait, &(struct cause_setup){view->setup.kernel->arch, *view->setup.translator, NULL},
              slice);
    bool has_name = *wait.object && *wait_noun(wait.kind, true);
    if (wait.cause == CAUSE_UNKNOWN)
        return;
    output_format(&view->scratch, "Cause: %s", cause_word(wait.cause));
    if (*wait_noun(wait.kind, has_name))
        output_format(&view->scratch, ", for %s%s", wait_noun(wait.kind, has_name),
                      has_name ? " " : "");
    escape_words(&view->scratch, has_name ? wait.object : "");
    if (wait.stack.own) {
        output_words(&view->scratch, ", from ");
        escape_words(&view->scratch, wait.stack.own->function);
    }
    output_words(&view->scratch, ". ");
}

static uint32_t state_text(struct view *view, const struct state_slice *slice)
{
    struct output *out = &view->scratch;
    if (slice->state == THREAD_RUNNING && slice->cpu != STATES_NO_CPU) {
        output_format(out, "On CPU %u.", slice->cpu);
    } else if (slice->throttled) {
        put_cause(view, slice);
    } else if (slice->state == THREAD_RUNNABLE) {
        output_words(out, slice->preempted ? "It was preempted." : "It had been woken.");
    } else if (slice->state == THREAD_BLOCKED) {
        const char *call = nrm2_call_name(view->setup.kernel->arch, slice->call);
        if (call)
            output_format(out, "In %s. ", call);
        put_cause(view, slice);
        if (slice->waker_tid) {
            output_words(out, "Woken by ");
            put_thread(view, slice->waker_tid);
            output_char(out, '.');
        } else if (slice->wake == WAKE_INTERRUPT) {
            output_words(out, "Woken by a timer or a device.");
        }
    }
    return view_scratch(view);
}

static void add_state(void *context, const struct state_slice *slice)
{
    static const enum page_state states[THREAD_STATES] = {
        [THREAD_RUNNING] = PAGE_RUNNING,
        [THREAD_RUNNABLE] = PAGE_WAITING,
        [THREAD_BLOCKED] = PAGE_BLOCKED,
        [THREAD_INTERRUPTED] = PAGE_INTERRUPTED,
    };
    struct view *view = context;
    if (slice->end > view->setup.from &&
        selection_has_thread(view->setup.selection, slice->pid, slice->tid))
        row_add(view, ROW_STATE, view_thread(view, slice->pid, slice->tid)->number, 0,
                (struct item){slice->start, slice->end, states[slice->state], 0,
                              view->second_pass ? state_text(view, slice) : 0},
                false);
}

static void add_cpu(void *context, const struct cpu_slice *slice)
{
    struct view *view = context;
    struct item item = {slice->start, slice->end, 0, 0, 0};
    if (slice->use == CPU_IDLE || slice->use == CPU_UNKNOWN || slice->end <= view->setup.from ||
        !ranges_have(&view->setup.selection->cpus, slice->cpu))
        return;
    if (slice->use == CPU_THREAD)
        item.value = 1 + view_thread(view, slice->pid, slice->tid)->number;
    if (view->second_pass) {
        if (slice->tid)
            put_thread(view, slice->tid);
        if (slice->use == CPU_OUTSIDE)
            output_words(&view->scratch, slice->tid ? " or others" : "idle or others");
        item.key = view_scratch(view);
    }
    row_add(view, ROW_CPU, slice->cpu, 0, item, false);
}

struct state_sink view_state_sink(struct view *view)
{
    return (struct state_sink){view, add_state, add_cpu};
}

/* ---- Hooks ---- */

/* Threads of one name share their frames, as do the places in one function. */
static void name_new_frames(struct view *view)
{
    const struct tick_tree *stacks = &view->profile.stacks;
    if (!array_extend(&view->frame_of, &view->frame_capacity, stacks->count, sizeof(uint32_t),
                      &view->failed))
        return;
    for (; view->framed < stacks->count; view->framed++) {
        const struct tick_node *node = &stacks->nodes[view->framed];
        if (node->depth < PROFILE_THREAD_DEPTH)
            continue;
        const char *name =
            node->label.place ? profile_function(&node->label) : node->label.task->name;
        view->frame_of[view->framed] = tick_tree_child(&view->frames, view->frame_of[node->parent],
                                                       view_string(view, name), &node->label);
    }
}

static void add_sample(struct view *view, const struct nrm2_hook *hook)
{
    view->samples += !view->second_pass;
    if (!view->second_pass || view->samples_seen++ % view->stride)
        return;
    uint32_t node =
        profile_note(&view->profile, *view->setup.translator, view->setup.threads, hook);
    view->failed |= view->profile.stacks.failed || view->frames.failed;
    if (node)
        name_new_frames(view);
    if (!node || view->failed)
        return;
    const struct profile_task *task = view->profile.stacks.nodes[node].label.task;
    row_add(view, ROW_SAMPLE, view_thread(view, task->pid, task->tid)->number, 0,
            (struct item){hook->time, hook->time, view->frame_of[node], 0, 0}, true);
}

bool view_take(struct view *view, const struct nrm2_hook *hook)
{
    const struct view_setup *setup = &view->setup;
    view->failed |= !states_take(view->states, hook);
    if (!view->second_pass)
        steals_note(&view->shortlists.steals, hook);
    if (hook->major == NRM2_MAJOR_MTE || hook->major == NRM2_MAJOR_FACT)
        return !view->failed;
    uint64_t *last =
        &view->last_hook[hook->cpu % NRM2_MAX_CPUS][hook->lane % (NRM2_LANE_POSTED + 1)];
    uint64_t previous = *last;
    *last = hook->time;
    if (hook->time < setup->from ||
        (setup->selection->narrowed && !selection_matches(setup->selection, hook)))
        return !view->failed;
    if (hook->flags & NRM2_HOOK_LOSS)
        row_add(view, ROW_LOSS, 1 + hook->cpu, hook->lane,
                (struct item){previous > setup->from ? previous : setup->from, hook->time, 0, 0,
                              hook->values[0]},
                true);
    else if (hook->major == NRM2_MAJOR_TPROF)
        add_sample(view, hook);
    if (view->second_pass) {
        log_take(view, hook);
    } else {
        view->activity[activity_bin(view, hook->time)]++;
        view->hooks++;
    }
    return !view->failed;
}
