/* The loader's functions return 0, or a negative errno with a message for the calling thread. */
#pragma once

#include "nrm2/util.h"

#define LOADER_ERROR_MAX 1024

/* The message of this thread's last failure: the object, the cause and the remedy. */
const char *loader_error(void);

/*
 * Sets the message, in which %m stands for `code`, and returns -code. A format that ends in %m gets
 * the remedy for a lack of descriptors.
 */
int loader_fail(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The static analyzer sees one file at a time, and must be told that the result is never 0. */
#ifdef __clang_analyzer__
static inline int loader_failed(int result)
{
    return result < 0 ? result : -1;
}
#define loader_fail(...) loader_failed(loader_fail(__VA_ARGS__))
#endif
