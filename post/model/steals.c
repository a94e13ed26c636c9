#include "post/model/steals.h"

#include "names/growing.h"
#include "nrm2/format.h"
#include "nrm2/util.h"

#define RECENT_GAPS 16
#define LEAST_GAP_NS 150000
/* The kernel may notice at its next tick, which comes at least every 10 ms. */
#define LATEST_NEWS_NS 12000000
/* In a gap that is much longer than the stolen time, nobody knows where that lies. */
#define VAGUEST_NS 5000000
#define MOST_STEALS (1u << 20) /* of one CPU */

struct stretch {
    uint64_t start, end;
};

struct cpu_steals {
    uint64_t latest;
    bool is_idle;
    struct gap {
        struct stretch time;
        bool was_idle; /* then the hypervisor was slow to let the CPU wake, at its end */
    } gaps[RECENT_GAPS];
    uint64_t gap_count;
    struct stretch *stolen; /* in time order, and apart from each other */
    size_t count;
};

static void place(struct steals *steals, struct cpu_steals *cpu, uint64_t length, uint64_t now)
{
    for (uint64_t i = cpu->gap_count; i-- && cpu->gap_count - i <= RECENT_GAPS;) {
        const struct gap *gap = &cpu->gaps[i % RECENT_GAPS];
        uint64_t room = gap->time.end - gap->time.start;
        uint64_t floor = cpu->count ? cpu->stolen[cpu->count - 1].end : 0;
        if (now - gap->time.end > LATEST_NEWS_NS || gap->time.end <= floor)
            return;
        if (room < length - length / 4)
            continue;
        struct stretch stolen = {MAX(gap->time.end - MIN(room, length), floor), gap->time.end};
        if ((gap->was_idle || excess(room, length) < VAGUEST_NS) && cpu->count < MOST_STEALS)
            steals->failed |= !ARRAY_ADD(cpu->stolen, cpu->count, stolen);
        return;
    }
}

void steals_note(struct steals *steals, const struct nrm2_hook *hook)
{
    bool is_sched = hook->major == NRM2_MAJOR_SCHED;
    if ((!is_sched && hook->major != NRM2_MAJOR_TPROF) || !hook->value_count ||
        (hook->cpu >= steals->cpu_count &&
         !array_extend(&steals->cpus, &steals->cpu_count, hook->cpu, sizeof *steals->cpus,
                       &steals->failed)))
        return;
    struct cpu_steals *cpu = &steals->cpus[hook->cpu];
    if (cpu->latest && excess(hook->time, cpu->latest) > LEAST_GAP_NS)
        cpu->gaps[cpu->gap_count++ % RECENT_GAPS] =
            (struct gap){{cpu->latest, hook->time}, cpu->is_idle};
    cpu->latest = hook->time;
    if (is_sched && hook->minor == NRM2_SCHED_DISPATCH && hook->value_count >= 2)
        cpu->is_idle = !hook->values[1];
    else if (is_sched && hook->minor == NRM2_SCHED_STOLEN)
        place(steals, cpu, hook->values[0], hook->time);
}

bool steals_last_within(const struct steals *steals, uint32_t cpu, uint64_t from, uint64_t to,
                        uint64_t *start, uint64_t *end)
{
    const struct cpu_steals *own = cpu < steals->cpu_count ? &steals->cpus[cpu] : NULL;
    size_t low = 0;
    for (size_t high = own ? own->count : 0; low < high;) {
        size_t middle = (low + high) / 2;
        if (own->stolen[middle].start < to)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || own->stolen[low - 1].end <= from || from >= to)
        return false;
    *start = MAX(own->stolen[low - 1].start, from);
    *end = MIN(own->stolen[low - 1].end, to);
    return true;
}

void steals_free(struct steals *steals)
{
    for (size_t i = 0; i < steals->cpu_count; i++)
        free(steals->cpus[i].stolen);
    free(steals->cpus);
    *steals = (struct steals){0};
}
