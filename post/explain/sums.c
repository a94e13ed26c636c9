#include <stdlib.h>

#include "names/growing.h"
#include "post/explain/evidence.h"

struct sum *sum_of(struct explainer *explainer, struct sums *sums, uint64_t a, uint64_t b)
{
    struct sum *sum = keymap_get(&sums->map, a, b);
    if (!sum && (sum = table_add(&sums->map, a, b, sizeof *sum, &explainer->failed)))
        *sum = (struct sum){.a = a, .b = b};
    return sum;
}

const struct sum *sum_find(const struct sums *sums, uint64_t a, uint64_t b)
{
    return keymap_get(&sums->map, a, b);
}

size_t sums_top(const struct sums *sums, const struct sum **top, size_t most)
{
    size_t count = 0;
    FOR_EACH_VALUE (const struct sum, sum, &sums->map) {
        size_t place = count;
        count += count < most;
        for (; place && top[place - 1]->amount < sum->amount; place--) {
            if (place < most)
                top[place] = top[place - 1];
        }
        if (place < most)
            top[place] = sum;
    }
    return count;
}

void sums_free(struct sums *sums)
{
    keymap_free(&sums->map, free);
}

void sums_add_sample(struct explainer *explainer, struct sums *functions, struct sample sample)
{
    /* The many functions that handle a page fault count as one. */
    uint64_t leaf = sample.faulting ? 0 : sample.leaf->function_id;
    struct sum *sum = sum_of(explainer, functions, (uint64_t)sample.own->function_id << 32 | leaf,
                             sample.faulting);
    if (sum) {
        sum->what = sample.own;
        sum->detail = sample.leaf;
        sum->amount++;
    }
}

const struct place *sums_top_function(const struct sums *functions, bool only_faulting,
                                      uint64_t *samples)
{
    const struct sum *top[32];
    const struct place *best = NULL;
    *samples = 0;
    for (size_t i = 0, count = sums_top(functions, top, 32); i < count; i++) {
        uint64_t total = 0;
        FOR_EACH_VALUE (const struct sum, sum, &functions->map) {
            if (sum->a >> 32 == top[i]->a >> 32 && (sum->b || !only_faulting))
                total += sum->amount;
        }
        if (total > *samples) {
            *samples = total;
            best = top[i]->what;
        }
    }
    return best;
}
