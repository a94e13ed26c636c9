/* The loader's own threads. They may run in somebody's program, so they never take a signal. */
#pragma once

#include <pthread.h>

/* Returns 0 or an errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context);

/* Puts the calling thread ahead of the programs, which may keep every CPU busy filling lanes. */
void thread_hurry(void);
