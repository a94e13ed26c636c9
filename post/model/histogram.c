#include "post/model/histogram.h"

#include "nrm2/util.h"

static bool count_in(uint64_t **rows, uint64_t value)
{
    unsigned row = histogram_row(value);
    if (!rows[row])
        rows[row] = calloc(HISTOGRAM_BUCKETS, sizeof **rows);
    if (rows[row])
        rows[row][histogram_bucket(value, row)]++;
    return rows[row];
}

static bool make_room(struct histogram *histogram, size_t *spent)
{
    uint32_t capacity = histogram->capacity ? 2 * histogram->capacity : 4;
    /* A few values take less room than buckets would, so they need no budget. */
    if (capacity <= 2 * HISTOGRAM_BUCKETS ||
        (capacity <= HISTOGRAM_EXACT && *spent + capacity <= HISTOGRAM_BUDGET)) {
        uint64_t *values = reallocarray(histogram->values, capacity, sizeof *values);
        if (!values)
            return false;
        *spent += capacity - histogram->capacity;
        histogram->values = values;
        histogram->capacity = capacity;
        return true;
    }
    histogram->rows = calloc(HISTOGRAM_ROWS, sizeof *histogram->rows);
    bool good = histogram->rows;
    for (uint64_t i = 0; good && i < histogram->count; i++)
        good = count_in(histogram->rows, histogram->values[i]);
    if (histogram->rows) {
        *spent -= histogram->capacity;
        free(histogram->values);
        histogram->values = NULL;
    }
    return good;
}

bool histogram_add(struct histogram *histogram, uint64_t value, size_t *spent)
{
    if (!histogram->rows && histogram->count == histogram->capacity && !make_room(histogram, spent))
        return false;
    if (!histogram->rows)
        histogram->values[histogram->count] = value;
    else if (!count_in(histogram->rows, value))
        return false;
    histogram->min = !histogram->count || value < histogram->min ? value : histogram->min;
    histogram->max = value > histogram->max ? value : histogram->max;
    histogram->count++;
    histogram->sorted = false;
    return true;
}

static uint64_t middle(const struct histogram *histogram, unsigned row, unsigned bucket)
{
    uint64_t value = bucket;
    if (row)
        value = ((HISTOGRAM_BUCKETS + value) << (row - 1)) + ((1ull << (row - 1)) >> 1);
    return MIN(MAX(value, histogram->min), histogram->max);
}

uint64_t histogram_percentile(struct histogram *histogram, unsigned permille)
{
    uint64_t rank = (histogram->count * permille + 999) / 1000;
    if (!rank || rank >= histogram->count)
        return rank ? histogram->max : histogram->min;
    if (!histogram->rows) {
        if (!histogram->sorted)
            qsort(histogram->values, histogram->count, sizeof *histogram->values, compare_u64);
        histogram->sorted = true;
        return histogram->values[rank - 1];
    }
    uint64_t seen = 0;
    for (unsigned row = 0; row < HISTOGRAM_ROWS; row++) {
        for (unsigned bucket = 0; histogram->rows[row] && bucket < HISTOGRAM_BUCKETS; bucket++) {
            seen += histogram->rows[row][bucket];
            if (seen >= rank)
                return middle(histogram, row, bucket);
        }
    }
    return histogram->max;
}

uint64_t histogram_below(const struct histogram *histogram, uint64_t limit)
{
    uint64_t count = 0;
    for (uint64_t i = 0; !histogram->rows && i < histogram->count; i++)
        count += histogram->values[i] < limit;
    for (unsigned row = 0; histogram->rows && row < HISTOGRAM_ROWS; row++) {
        for (unsigned bucket = 0; histogram->rows[row] && bucket < HISTOGRAM_BUCKETS; bucket++)
            count += middle(histogram, row, bucket) < limit ? histogram->rows[row][bucket] : 0;
    }
    return count;
}

void histogram_free(struct histogram *histogram)
{
    for (unsigned row = 0; histogram->rows && row < HISTOGRAM_ROWS; row++)
        free(histogram->rows[row]);
    free(histogram->rows);
    free(histogram->values);
    *histogram = (struct histogram){0};
}
