/*
 * The window of wrap mode: what the trace lanes hold at one moment. The flight recorder copies it
 * first, since the writers go on, and then adds what they write. Whatever reads the
 * lanes needs the facility's lock.
 */
#pragma once

#include "loader/output/writer.h"

/* The most that a copy grows by, in lanes. */
#define WINDOW_GROWTH 3

struct window;

/* NULL without memory. */
struct window *window_copy(const struct facility *facility);
void window_free(struct window *window);

/* Lets each lane's copy grow by so many halves of a lane from now on. */
void window_allow(struct window *window, unsigned halves);

/*
 * Adds what has been written since. Returns UINT64_MAX or, once a lane has outgrown its allowance
 * or overtaken the copy, the time up to which the copy is whole.
 */
uint64_t window_follow(struct window *window);

void window_cut(struct window *window, uint64_t time);

/* Hands a writer the hooks from the time `not_before` on, and ends each stream. */
int window_save(const struct window *window, struct writer *writer, uint64_t not_before);

/* Like window_save(), but straight from the lanes, copying one lane at a time. */
int window_save_lanes(const struct facility *facility, struct writer *writer);
