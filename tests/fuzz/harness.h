/* What the fuzzers share. docs/internals/robustness.md has the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

/* Each fuzzer defines it. `data` is a copy of exactly `size` bytes, which it may change. */
void fuzz(uint8_t *data, size_t size);

/* The folder `work`, beside the fuzzers' `bin`. */
extern char work_folder[];

/*
 * A fuzzer whose inputs choose no paths, or that confines them itself, sets this. It then replaces
 * the fence of harness.c, and returns the path that open() and stat() are to use.
 */
extern const char *(*redirect_path)(const char *path);

/* Makes `work_folder`/NAME, empty, and goes there. */
void enter_empty_folder(const char *name);

void write_file(const char *path, const void *data, size_t size);

/* A broken promise is a finding, like a crash. */
#define REQUIRE(condition) ((condition) ? (void)0 : finding(__FILE__, __LINE__, #condition))
_Noreturn void finding(const char *file, int line, const char *condition);

/*
 * Calls a function of cli/, and returns whether it came back instead of exiting. Its messages go to
 * `messages`. What it got through cli_need() lasts until the input is done.
 */
bool attempt(void (*function)(void *context), void *context);

/* A file in memory. The code under test can open it by its path. */
struct scratch {
    int fd;
    char path[32];
};

/* Makes the file on first use. Afterwards it holds these bytes, and is positioned at its start. */
void scratch_fill(struct scratch *scratch, const void *data, size_t size);

extern struct scratch messages; /* of the last attempt */

/* Requires that nothing in the file can steer a terminal. */
void require_text(const struct scratch *scratch);

size_t scratch_size(const struct scratch *scratch);
