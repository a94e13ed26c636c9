#include "loader/drain/shared_clock.h"

#define SHORTEST_GAP_NS (5 * NS_PER_MS)
/* The rate is averaged over this time at least, while it is steady, and twice this at most. */
#define AVERAGE_NS (500 * NS_PER_MS)
/* A forecast that was off by more means that the rate has changed. */
#define TOLERANCE_NS 250
/* More than the usual error, so that a direct hook never seems newer than a later kernel event. */
#define LAG_NS 100

static uint64_t scale_of(uint64_t ns, uint64_t cycles)
{
    return cycles ? ((unsigned __int128)ns << 32) / cycles : 0;
}

void shared_clock_publish(struct shared_clock *clock, struct facility *facility, uint64_t life_ns)
{
    const struct state *state = facility->state;
    if (!state->runs_on_cycles || clock_now() - clock->latest.time < SHORTEST_GAP_NS)
        return;
    struct clock_pair now = clock_pair(), latest = clock->latest;
    bool is_steady = true;
    if (!latest.time) {
        clock->base = clock->next_base = state->calibrated;
    } else {
        uint64_t forecast =
            latest.time + ((unsigned __int128)(now.cycles - latest.cycles) * clock->scale >> 32);
        is_steady = llabs((int64_t)(forecast - now.time)) <= TOLERANCE_NS;
    }
    if (!is_steady) {
        clock->base = clock->next_base = latest;
    } else if (now.time - clock->next_base.time > AVERAGE_NS && latest.time) {
        clock->base = clock->next_base;
        clock->next_base = now;
    }
    /* A drain that starts long after the facility has only an old average. */
    is_steady &= latest.time || now.time - clock->base.time < 2 * AVERAGE_NS;
    clock->latest = now;
    clock->scale = scale_of(now.time - clock->base.time, now.cycles - clock->base.cycles);
    uint64_t life = is_steady ? scale_of(life_ns, clock->scale) : 0;
    cycle_clock_set(&facility->direct->clock,
                    (struct cycle_clock){now.cycles, life, clock->scale, now.time - LAG_NS});
}
