/* One stall makes many intervals slow. They have one explanation, and so should fill one slot. */
#include "nrm2/util.h"
#include "post/explain.h"

/* A second interval of one incident keeps its slot from any that is so many times quicker. */
#define FAR_QUICKER 4

static uint64_t length(const struct explanation *explanation)
{
    return explanation->subject.slow.end - explanation->subject.slow.start;
}

static bool is_one_incident(const struct explanation *a, const struct explanation *b)
{
    uint64_t shared = excess(MIN(a->worst_end, b->worst_end), MAX(a->worst_start, b->worst_start));
    if (2 * shared <= MIN(a->worst_end - a->worst_start, b->worst_end - b->worst_start))
        return false;
    return (a->root_tid && a->root_tid == b->root_tid) ||
           (a->cause == b->cause && a->waited_for && b->waited_for &&
            !strcmp(a->waited_for, b->waited_for));
}

/* Moves an explanation to the front of those from `to` on. */
static void move_up(struct explanation *explanations, size_t from, size_t to)
{
    struct explanation moved = explanations[from];
    memmove(explanations + to + 1, explanations + to, (from - to) * sizeof moved);
    explanations[to] = moved;
}

static int slowest_first(const void *one, const void *other)
{
    const struct explanation *a = one, *b = other;
    return COMPARE(length(b), length(a)) ?: COMPARE(a->subject.slow.start, b->subject.slow.start);
}

static struct explanation *first_of_incident(struct explanation *chosen, size_t count,
                                             const struct explanation *wanted)
{
    for (size_t i = 0; i < count; i++) {
        if (is_one_incident(&chosen[i], wanted))
            return &chosen[i];
    }
    return NULL;
}

size_t incidents_choose(struct explanation *explanations, size_t count, size_t pinned, size_t most,
                        bool fills)
{
    size_t chosen = MIN(pinned, most);
    /* Those that were passed over lie between `chosen` and `next`, slowest first. */
    for (size_t next = chosen; chosen < MIN(most, count);) {
        if (fills && chosen < next &&
            (next == count ||
             length(&explanations[chosen]) > FAR_QUICKER * length(&explanations[next])))
            chosen++;
        else if (next == count)
            break;
        else if (!first_of_incident(explanations, chosen, &explanations[next++]))
            move_up(explanations, next - 1, chosen++);
    }
    if (chosen > pinned)
        qsort(explanations + pinned, chosen - pinned, sizeof *explanations, slowest_first);
    for (size_t i = chosen; i < count; i++) {
        struct explanation *first = first_of_incident(explanations, chosen, &explanations[i]);
        if (!first)
            continue;
        first->alike++;
        if (!first->other_sentence && explanations[i].cause != first->cause)
            first->other_sentence = explanations[i].sentence;
    }
    return chosen;
}
