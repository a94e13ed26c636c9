/* The first pass: which intervals to explain, and which to compare them with. */

#include "names/growing.h"
#include "nrm2/util.h"
#include "post/explain.h"

/* The typical interval is one near the median in a random sample of this size. */
#define SAMPLE 64
#define NEAR_SHARE 50
/* A name with fewer intervals is one of a program's phases rather than a request. */
#define REPEATED 5
/* Of all names together. Past that, each keeps only half as many. */
#define MOST_KEPT 600000

struct pile {
    struct occurrence *items;
    size_t count, capacity;
    uint64_t bar; /* of a heap: the longest duration that it has turned away */
};

struct shortlist {
    /* Heaps with the fastest on top. The second serves only if no outermost call was whole. */
    struct pile slowest, nested;
    struct pile sample;
    uint64_t seen;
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
    bool is_async = interval->origin->name->kind == KIND_ASYNC;
    return (struct occurrence){
        .origin = interval->origin,
        .label = interval->label,
        .start = interval->start,
        .end = interval->end,
        .id = is_async ? interval->object : 0,
        .task = interval->task,
        .pid = interval->pid,
        .tid = is_async ? interval->end_tid : interval->tid,
        .first_tid = interval->tid,
        .thread = interval->thread,
        .in_task = interval->in_task,
        .overlaps = interval->overlaps || (interval->covered && !interval->in_task),
        .has_moved = interval->has_moved,
    };
}

/* Takes the fastest off the heap, and puts `new` in. */
static void replace_top(struct pile *heap, struct occurrence new)
{
    size_t at = 0;
    heap->bar = MAX(heap->bar, length(heap->items));
    free(heap->items->label); // NOLINT(clang-analyzer-unix.Malloc): each turn replaces the top
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count &&
                 length(&heap->items[child + 1]) < length(&heap->items[child]);
        if (length(&heap->items[child]) >= length(&new))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = new;
}

static void shrink(struct shortlists *shortlists, struct pile *heap)
{
    for (; heap->count > shortlists->most; shortlists->kept--) {
        heap->count--;
        replace_top(heap, heap->items[heap->count]);
    }
}

static __attribute__((noinline)) void keep_slow(struct shortlists *shortlists, struct pile *heap,
                                                const struct interval *interval)
{
    struct occurrence new = occurrence_of(interval);
    if (new.label && !(new.label = strdup(new.label)))
        shortlists->failed = true;
    if (heap->count && heap->count >= shortlists->most) {
        replace_top(heap, new);
        return;
    }
    if (!extend(shortlists, heap)) {
        free(new.label);
        return;
    }
    size_t at = heap->count - 1;
    for (; at && length(&heap->items[(at - 1) / 2]) > length(&new); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = new;
    if (++shortlists->kept < MOST_KEPT || shortlists->most < 2 * SAMPLE)
        return;
    shortlists->most /= 2;
    for (size_t id = 0; id < shortlists->count; id++) {
        shrink(shortlists, &shortlists->lists[id].slowest);
        shrink(shortlists, &shortlists->lists[id].nested);
    }
}

/* A command may run several programs in turn, as `env` and `sh -c` do. */
static void note_command(struct shortlists *shortlists, const struct interval *interval)
{
    struct occurrence *command = &shortlists->command, new = occurrence_of(interval);
    if (command->origin && command->pid == new.pid && command->end == new.start) {
        command->end = new.end;
    } else if (!command->origin || new.start < command->start) {
        free(command->label);
        *command = new;
        shortlists->failed |= new.label && !(command->label = strdup(new.label));
    }
}

static void consider(struct shortlists *shortlists, const struct interval *interval)
{
    size_t id = interval->name_id;
    shortlists->failed |= shortlists->statistics.failed;
    if (interval->selected && unlikely(interval->origin->name->kind == KIND_PROCESS))
        note_command(shortlists, interval);
    if (!interval->selected || !interval_is_whole(interval) || interval->start < shortlists->from ||
        (id >= shortlists->count && !array_extend(&shortlists->lists, &shortlists->count, id,
                                                  sizeof *shortlists->lists, &shortlists->failed)))
        return;
    struct shortlist *list = &shortlists->lists[id];
    struct pile *heap = interval->recursion ? &list->nested : &list->slowest;
    uint64_t duration = interval->end - interval->start;
    if (heap->count >= shortlists->most && duration <= length(heap->items))
        heap->bar = MAX(heap->bar, duration);
    else if (heap == &list->slowest || !list->slowest.count)
        keep_slow(shortlists, heap, interval);
    shortlists->random = shortlists->random * 6364136223846793005ull + 1442695040888963407ull;
    uint64_t slot = (unsigned __int128)shortlists->random * ++list->seen >> 64;
    if (list->sample.count < SAMPLE && extend(shortlists, &list->sample))
        slot = list->sample.count - 1;
    if (slot < list->sample.count) {
        list->sample.items[slot] = occurrence_of(interval);
        list->sample.items[slot].label = NULL;
    }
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
    if (interval->overlaps)
        shortlists->failed |= !keymap_put(&shortlists->interleaving, interval->tid, 0, shortlists);
}

/*
 * Ranks a name: what the user has asked to be made, then the program's spans, and last its locks.
 * Threads are idle in the other primitives, and may be so in any system call.
 */
static unsigned standing(const struct tally *tally)
{
    const struct name *name = tally->origin->name;
    unsigned repeated = tally->durations.count >= REPEATED;
    if (name->kind == KIND_BETWEEN || name->kind == KIND_TURN)
        return 9;
    if (name->kind == KIND_PROCESS || name->kind == KIND_SYSCALL)
        return 0;
    if (name->kind == KIND_PTHREAD)
        return strstr(name->text, "_lock") || strstr(name->text, "rwlock") ? 1 + repeated : 0;
    return 3 + 2 * repeated + (name->kind != KIND_FUNCTION && name->kind != KIND_ADDRESS);
}

const struct name *shortlists_main_name(const struct shortlists *shortlists)
{
    const struct tally *best = NULL;
    for (size_t id = 0; id < shortlists->statistics.count; id++) {
        const struct tally *tally = &shortlists->statistics.tallies[id];
        unsigned rank = tally->durations.count ? standing(tally) : 0;
        if (rank && (!best || rank > standing(best) ||
                     (rank == standing(best) && tally->total > best->total)))
            best = tally;
    }
    return best ? best->origin->name : NULL;
}

/* Of those that are about as near, the earliest, which a summary has to wait for. */
static struct occurrence typical_of(const struct pile *sample, uint64_t median)
{
    struct occurrence typical = {0};
    uint64_t nearest = UINT64_MAX;
    for (size_t i = 0; i < sample->count; i++) {
        uint64_t distance = llabs((int64_t)(length(&sample->items[i]) - median));
        distance = MAX(distance, median / NEAR_SHARE);
        if (distance < nearest || (distance == nearest && sample->items[i].start < typical.start)) {
            nearest = distance;
            typical = sample->items[i];
        }
    }
    return typical;
}

/* An interval that encloses another may just as well have been left by longjmp, or be recursive. */
static struct occurrence settled(const struct shortlists *shortlists, struct occurrence occurrence)
{
    occurrence.overlaps &= !!keymap_get(&shortlists->interleaving, occurrence.tid, 0);
    return occurrence;
}

struct subject shortlists_subject(struct shortlists *shortlists, struct occurrence slow)
{
    struct subject subject = {.slow = settled(shortlists, slow)};
    size_t id = slow.origin->name->id;
    if (id >= shortlists->count || id >= shortlists->statistics.count)
        return subject;
    struct histogram *durations = &shortlists->statistics.tallies[id].durations;
    subject.count = durations->count;
    subject.median = histogram_percentile(durations, 500);
    if (subject.count > 1)
        subject.typical =
            settled(shortlists, typical_of(&shortlists->lists[id].sample, subject.median));
    return subject;
}

static int slowest_first(const void *one, const void *other)
{
    const struct subject *a = one, *b = other;
    return COMPARE(length(&b->slow), length(&a->slow)) ?: COMPARE(a->slow.start, b->slow.start);
}

static bool add_subjects(struct shortlists *shortlists, size_t id, struct threshold *above,
                         struct subject **subjects, size_t *count)
{
    const struct shortlist *list = &shortlists->lists[id];
    const struct pile *heap = list->slowest.count ? &list->slowest : &list->nested;
    if (!heap->count)
        return true;
    struct subject subject = shortlists_subject(shortlists, *heap->items);
    uint64_t least =
        !above ? 0
        : above->per_mille
            ? histogram_percentile(&shortlists->statistics.tallies[id].durations, above->per_mille)
            : above->time;
    if (above)
        above->was_cut |= heap->bar > least;
    for (size_t i = 0; i < heap->count; i++) {
        subject.slow = settled(shortlists, heap->items[i]);
        if ((!above || length(&subject.slow) > least) && !ARRAY_ADD(*subjects, *count, subject))
            return false;
    }
    return true;
}

size_t shortlists_choose(struct shortlists *shortlists, const struct name *name,
                         struct threshold *above, struct subject **subjects)
{
    size_t count = 0;
    *subjects = NULL;
    for (size_t id = name ? name->id : 0; id < shortlists->count && (!name || id == name->id); id++)
        shortlists->failed |= !add_subjects(shortlists, id, above, subjects, &count);
    if (shortlists->failed || !count)
        return 0;
    qsort(*subjects, count, sizeof **subjects, slowest_first);
    if (above)
        above->was_cut |= count > shortlists->most;
    return MIN(count, shortlists->most);
}

static void heap_free(struct pile *heap)
{
    for (size_t i = 0; i < heap->count; i++)
        free(heap->items[i].label);
    free(heap->items);
}

void shortlists_free(struct shortlists *shortlists)
{
    for (size_t id = 0; id < shortlists->count; id++) {
        heap_free(&shortlists->lists[id].slowest);
        heap_free(&shortlists->lists[id].nested);
        free(shortlists->lists[id].sample.items);
    }
    free(shortlists->lists);
    free(shortlists->command.label);
    keymap_free(&shortlists->interleaving, NULL);
    statistics_free(&shortlists->statistics);
    steals_free(&shortlists->steals);
    *shortlists = (struct shortlists){0};
}
