#include "post/report/bars.h"

#include <math.h>

#define MOST_BARS 16
#define BAR_WIDTH 48

struct bins {
    unsigned count;
    uint64_t most;
    uint64_t from[MOST_BARS + 1], counts[MOST_BARS];
};

/* Bins that are narrower than the histogram's buckets, or than a nanosecond, would show gaps. */
static struct bins split(const struct histogram *histogram, unsigned count)
{
    double least = (double)histogram->min + !histogram->min;
    double ratio = ((double)histogram->max + 1) / least;
    while (count > 1 &&
           (pow(ratio, 1.0 / count) < 1.04 || least * (pow(ratio, 1.0 / count) - 1) < 1))
        count--;
    struct bins bins = {.count = count, .from = {histogram->min}};
    uint64_t before = 0;
    for (unsigned i = 0; i < count; i++) {
        bool last = i + 1 == count;
        bins.from[i + 1] =
            last ? histogram->max : (uint64_t)(least * pow(ratio, (i + 1.0) / count));
        uint64_t below = last ? histogram->count : histogram_below(histogram, bins.from[i + 1]);
        bins.counts[i] = below - before;
        bins.most = bins.counts[i] > bins.most ? bins.counts[i] : bins.most;
        before = below;
    }
    return bins;
}

/* In eighths of a character, rounded up so that a lone outlier shows. */
static unsigned eighths(const struct bins *bins, unsigned bin, unsigned width)
{
    return (unsigned)ceil(8.0 * width * (double)bins->counts[bin] / (double)bins->most);
}

void draw_spark(struct output *out, const struct histogram *histogram)
{
    static const char *const heights[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    struct bins bins = histogram->count > 1 ? split(histogram, SPARK_WIDTH) : (struct bins){0};
    for (unsigned i = 0; i < SPARK_WIDTH; i++)
        output_words(out, heights[i < bins.count ? eighths(&bins, i, 1) : 0]);
}

void draw_bars(struct output *out, const struct histogram *histogram)
{
    static const char *const widths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    struct bins bins =
        split(histogram, histogram->count < MOST_BARS ? histogram->count : MOST_BARS);
    for (unsigned i = 0; i < bins.count; i++) {
        output_format(out, "%9s .. %-8s %12s%s", DURATION(bins.from[i]), DURATION(bins.from[i + 1]),
                      GROUPED(bins.counts[i]), bins.counts[i] ? "  " : "");
        unsigned length = eighths(&bins, i, BAR_WIDTH);
        for (; length > 8; length -= 8)
            output_words(out, widths[8]);
        output_words(out, widths[length]);
        output_char(out, '\n');
    }
}
