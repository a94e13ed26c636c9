/* The window of wrap mode: what the trace lanes hold at one moment. */
#ifndef LOADER_WINDOW_H
#define LOADER_WINDOW_H

#include "loader/sink.h"

/* For wrap mode: the window, and the end of each stream. Gives the time of its oldest hook. */
int pump_window(struct sink *sink, uint64_t *oldest);

#endif
