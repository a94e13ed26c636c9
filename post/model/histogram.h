/* Durations in bounded memory, for percentiles. A zeroed histogram is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * The first values are kept as they are. After that they are counted in 64 buckets for each power
 * of two, whose middles are within 1/128 of every value in them.
 */
#define HISTOGRAM_EXACT 16384
#define HISTOGRAM_BITS 6
#define HISTOGRAM_BUCKETS (1u << HISTOGRAM_BITS)
#define HISTOGRAM_ROWS (65 - HISTOGRAM_BITS)

/* How many exact values a set of histograms may keep together. */
#define HISTOGRAM_BUDGET (2u << 20)

struct histogram {
    uint64_t count, min, max;
    uint64_t **rows; /* NULL while it is exact. Each row is made on first use */
    uint64_t *values;
    uint32_t capacity;
    bool sorted;
};

/* `spent` is the set's use of its budget, and starts at 0. False without memory. */
bool histogram_add(struct histogram *histogram, uint64_t value, size_t *spent);

static inline unsigned histogram_row(uint64_t value)
{
    return 64 - HISTOGRAM_BITS - __builtin_clzll(value | (HISTOGRAM_BUCKETS - 1));
}

static inline unsigned histogram_bucket(uint64_t value, unsigned row)
{
    return value >> (row - (row > 0)) & (HISTOGRAM_BUCKETS - 1);
}

/* The fast path. If it returns false, nothing was added and histogram_add() is due. */
static inline bool histogram_add_quickly(struct histogram *histogram, uint64_t value)
{
    unsigned row = histogram_row(value);
    if (__builtin_expect(!histogram->rows || !histogram->rows[row], 0))
        return false;
    histogram->rows[row][histogram_bucket(value, row)]++;
    histogram->count++;
    if (__builtin_expect(value < histogram->min, 0))
        histogram->min = value;
    if (__builtin_expect(value > histogram->max, 0))
        histogram->max = value;
    return true;
}

/* The least value that `permille` thousandths of all are no greater than. 0 if it is empty. */
uint64_t histogram_percentile(struct histogram *histogram, unsigned permille);

/* How many values are below `limit`. */
uint64_t histogram_below(const struct histogram *histogram, uint64_t limit);

void histogram_free(struct histogram *histogram);
