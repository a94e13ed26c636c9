/*
 * Where hooks are missing, a begin must not be paired with a later call's end. A lane drops hooks
 * for a while and says so afterwards, without saying whose they were. So a thread's intervals end
 * if it can have been on that CPU meanwhile, and a thread that stayed elsewhere keeps its own.
 */
#include "nrm2/gaps.h"
#include "post/intervals/model.h"

/* In less time than this, a thread does not go to another CPU and come back. */
#define EXCURSION_NS 20000
#define LANES (NRM2_LANE_POSTED + 1)

/* `lanes` has a bit for each. An interval's two ends take one lane, so the other lane's stay. */
static void cut(struct intervals *model, struct strand *strand, unsigned lanes)
{
    const struct interval *lowest = strand->frames + strand->ancestors + 1;
    while (lowest <= strand->top && !(lanes >> lowest->lane & 1))
        lowest++;
    stack_cut(model, strand, lowest, strand->alive, ENDED_LOSS);
}

/* The lanes of a CPU, or of any, that have been dropping hooks at some moment since `time`. */
static unsigned lanes_losing(const struct intervals *model, uint32_t cpu, uint64_t time)
{
    const uint64_t *lost_at = model->lost_at[cpu < model->info->cpus ? cpu : model->info->cpus];
    unsigned lanes = nrm2_lanes_losing(model->setup.trace, cpu);
    for (unsigned lane = 0; lane < LANES; lane++)
        lanes |= (unsigned)(lost_at[lane] > time) << lane;
    /* Posted hooks are lost on no CPU in particular. */
    lanes |= nrm2_lanes_losing(model->setup.trace, NRM2_ANY_CPU) & 1u << NRM2_LANE_POSTED;
    lanes |= (unsigned)(model->lost_at[model->info->cpus][NRM2_LANE_POSTED] > time)
             << NRM2_LANE_POSTED;
    return lanes & ~(1u << NRM2_LANE_STACKS);
}

bool gaps_since(const struct intervals *model, unsigned lanes, uint64_t time)
{
    return model->has_gaps && (time < model->info->totals->whole_from ||
                               lanes & lanes_losing(model, NRM2_ANY_CPU, time));
}

void gaps_check(struct intervals *model, struct strand *strand, uint32_t cpu, uint64_t time)
{
    bool moved = cpu != strand->cpu, paused = time - strand->alive > EXCURSION_NS;
    unsigned lanes = 0;
    if ((moved || paused) && strand->alive < model->info->totals->whole_from) {
        lanes = (1u << LANES) - 1;
    } else if (moved || paused) {
        lanes = paused ? lanes_losing(model, NRM2_ANY_CPU, strand->alive) : 0;
        /* Dispatches show every move, unless they are among what was lost. */
        if (model->follows_threads && !(lanes & 1u << NRM2_LANE_KERNEL))
            lanes = 0;
        /* A loss on the thread's own CPU has been dealt with, if it is over. */
        lanes |= lanes_losing(model, strand->cpu, time);
        if (moved)
            lanes |= lanes_losing(model, cpu, strand->alive);
    }
    if (lanes)
        cut(model, strand, lanes);
    strand->cpu = cpu;
    strand->alive = time;
}

void gaps_note_dispatch(struct intervals *model, const struct nrm2_hook *hook)
{
    model->follows_threads = true;
    struct strand *strand = keymap_get(&model->strands, hook->values[1], 0);
    if (strand && strand->cpu != hook->cpu)
        gaps_check(model, strand, hook->cpu, hook->time);
}

void gaps_note_loss(struct intervals *model, const struct nrm2_hook *hook)
{
    if (hook->lane >= LANES || hook->lane == NRM2_LANE_STACKS || hook->cpu >= model->info->cpus)
        return;
    model->has_gaps = true;
    model->lost_at[hook->cpu][hook->lane] = hook->time;
    model->lost_at[model->info->cpus][hook->lane] = hook->time;
    size_t at = 0;
    for (struct strand *strand; (strand = keymap_next(&model->strands, &at));) {
        if (strand->cpu == hook->cpu || hook->lane == NRM2_LANE_POSTED)
            cut(model, strand, 1u << hook->lane);
    }
}

void gaps_stop(struct intervals *model, uint64_t time)
{
    size_t at = 0;
    for (struct strand *strand; (strand = keymap_next(&model->strands, &at));) {
        /* A file's headers can understate its end. */
        uint64_t end = time > strand->alive ? time : strand->alive;
        if (model->has_gaps)
            gaps_check(model, strand, strand->cpu, end);
        stack_cut(model, strand, strand->frames + 1, end, ENDED_STOPPED);
    }
    async_cut(model, time, ENDED_STOPPED);
}
