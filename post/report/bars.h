/* A histogram of durations, drawn in a terminal. */
#pragma once

#include "post/model/histogram.h"
#include "post/text/output.h"

#define SPARK_WIDTH 12

/* SPARK_WIDTH characters that run from the least value to the greatest, on a logarithmic scale. */
void draw_spark(struct output *out, const struct histogram *histogram);

/* A line for each range of durations, with its count and a bar. */
void draw_bars(struct output *out, const struct histogram *histogram);
