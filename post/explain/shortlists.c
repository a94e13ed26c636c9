/* The first pass: which intervals to explain, and which to compare them with. */

#include "names/growing.h"
#include "nrm2/util.h"
#include "post/explain.h"

/* The typical interval is the nearest to the median in a random sample of this size. */
#define SAMPLE 64
/* A name with fewer intervals is one of a program's phases rather than a request. */
#define REPEATED 5

struct pile {
    struct occurrence *items;
    size_t count, capacity;
};

struct shortlist {
    struct pile slowest; /* a heap with the fastest on top */
    struct pile sample;
    uint64_t seen;
    uint64_t bar; /* the duration to beat, once `slowest` is full */
};

static uint64_t length(const struct occurrence *occurrence)
{
    return occurrence->end - occurrence->start;
}

static bool extend(struct shortlists *shortlists, struct pile *pile)
{
    if (!array_extend(&pile->items, &pile->capacity, pile->count, sizeof *pile->items,
                      &shortlists->failed))
        return false;
    pile->count++;
    return true;
}

struct occurrence occurrence_of(const struct interval *interval)
{
    bool async = interval->label->name->kind == KIND_ASYNC;
    return (struct occurrence){interval->label, interval->start, interval->end, interval->pid,
                               async ? interval->end_tid : interval->tid};
}

static void keep_slow(struct shortlists *shortlists, struct shortlist *list, struct occurrence new)
{
    struct pile *heap = &list->slowest;
    size_t at = 0;
    if (!heap->count || heap->count < shortlists->most) {
        if (!extend(shortlists, heap))
            return;
        for (at = heap->count - 1; at && length(&heap->items[(at - 1) / 2]) > length(&new);
             at = (at - 1) / 2)
            heap->items[at] = heap->items[(at - 1) / 2];
    } else {
        for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
            child += child + 1 < heap->count &&
                     length(&heap->items[child + 1]) < length(&heap->items[child]);
            if (length(&heap->items[child]) >= length(&new))
                break;
            heap->items[at] = heap->items[child];
        }
    }
    heap->items[at] = new;
    list->bar = length(heap->items);
}

static void consider(struct shortlists *shortlists, const struct interval *interval)
{
    size_t id = interval->label->name->id;
    shortlists->failed |= shortlists->statistics.failed;
    if (!interval->selected || !interval_is_whole(interval) || interval->start < shortlists->from ||
        (id >= shortlists->count && !array_extend(&shortlists->lists, &shortlists->count, id,
                                                  sizeof *shortlists->lists, &shortlists->failed)))
        return;
    struct shortlist *list = &shortlists->lists[id];
    if (list->seen++ < shortlists->most || interval->end - interval->start > list->bar)
        keep_slow(shortlists, list, occurrence_of(interval));
    shortlists->random = shortlists->random * 6364136223846793005ull + 1442695040888963407ull;
    uint64_t slot = (unsigned __int128)shortlists->random * list->seen >> 64;
    if (list->sample.count < SAMPLE && extend(shortlists, &list->sample))
        slot = list->sample.count - 1;
    if (slot < list->sample.count)
        list->sample.items[slot] = occurrence_of(interval);
}

void shortlists_end(void *context, const struct interval *interval)
{
    struct shortlists *shortlists = context;
    statistics_end(&shortlists->statistics, interval);
    consider(shortlists, interval);
}

void shortlists_crossed(void *context, const struct interval *interval)
{
    struct shortlists *shortlists = context;
    statistics_crossed(&shortlists->statistics, interval);
    consider(shortlists, interval);
}

/* Ranks a name: pairs that the user chose, then the program's spans, and last its calls. */
static unsigned standing(const struct tally *tally)
{
    enum interval_kind kind = tally->label->name->kind;
    unsigned repeated = tally->durations.count >= REPEATED;
    if (kind == KIND_BETWEEN)
        return 8;
    if (kind == KIND_PTHREAD || kind == KIND_SYSCALL)
        return repeated;
    return 2 + 2 * repeated + (kind != KIND_FUNCTION && kind != KIND_ADDRESS);
}

const struct name *shortlists_main_name(const struct shortlists *shortlists)
{
    const struct tally *best = NULL;
    for (size_t id = 0; id < shortlists->statistics.count; id++) {
        const struct tally *tally = &shortlists->statistics.tallies[id];
        if (tally->durations.count &&
            (!best || standing(tally) > standing(best) ||
             (standing(tally) == standing(best) && tally->total > best->total)))
            best = tally;
    }
    return best ? best->label->name : NULL;
}

struct subject shortlists_subject(struct shortlists *shortlists, struct occurrence slow)
{
    struct subject subject = {.slow = slow};
    size_t id = slow.label->name->id;
    if (id >= shortlists->count || id >= shortlists->statistics.count)
        return subject;
    struct histogram *durations = &shortlists->statistics.tallies[id].durations;
    subject.count = durations->count;
    subject.median = histogram_percentile(durations, 500);
    const struct pile *sample = &shortlists->lists[id].sample;
    uint64_t nearest = UINT64_MAX;
    for (uint32_t i = 0; subject.count > 1 && i < sample->count; i++) {
        uint64_t distance = llabs((int64_t)(length(&sample->items[i]) - subject.median));
        if (distance < nearest) {
            nearest = distance;
            subject.typical = sample->items[i];
        }
    }
    return subject;
}

static int slowest_first(const void *one, const void *other)
{
    const struct occurrence *a = one, *b = other;
    return COMPARE(length(b), length(a)) ?: COMPARE(a->start, b->start);
}

size_t shortlists_choose(struct shortlists *shortlists, const struct name *name,
                         struct subject **subjects)
{
    struct shortlist all = {0};
    for (size_t id = 0; id < shortlists->count; id++) {
        const struct pile *slowest = &shortlists->lists[id].slowest;
        for (uint32_t i = 0; (!name || name->id == id) && i < slowest->count; i++) {
            if (all.seen++ < shortlists->most || length(&slowest->items[i]) > all.bar)
                keep_slow(shortlists, &all, slowest->items[i]);
        }
    }
    *subjects = calloc(all.slowest.count + 1, sizeof **subjects);
    shortlists->failed |= !*subjects;
    size_t count = shortlists->failed ? 0 : all.slowest.count;
    if (count)
        qsort(all.slowest.items, count, sizeof *all.slowest.items, slowest_first);
    for (size_t i = 0; i < count; i++)
        (*subjects)[i] = shortlists_subject(shortlists, all.slowest.items[i]);
    free(all.slowest.items);
    return count;
}

void shortlists_free(struct shortlists *shortlists)
{
    for (size_t id = 0; id < shortlists->count; id++) {
        free(shortlists->lists[id].slowest.items);
        free(shortlists->lists[id].sample.items);
    }
    free(shortlists->lists);
    statistics_free(&shortlists->statistics);
    *shortlists = (struct shortlists){0};
}
