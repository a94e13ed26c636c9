/* Small C helpers for every folder that may use nrm2/. Not part of libnrm2's public interface. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

/* -1, 0 or 1, for qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
static inline int compare_u64(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* How far `value` is above `base`; 0 if it is not. */
static inline uint64_t excess(uint64_t value, uint64_t base)
{
    return value > base ? value - base : 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

/* Makes room for one more after `count` items. NULL without memory; `array` then stays valid. */
static inline void *nrm2_grow(void *array, size_t count, size_t item_size)
{
    bool full = !(count & (count - 1));
    return full ? reallocarray(array, count ? 2 * count : 1, item_size) : array;
}

/* Appends an item to an array that only nrm2_grow() allocates. False without memory. */
#define ARRAY_ADD(array, count, ...)                                        \
    ({                                                                      \
        __typeof__(array) grown_ = nrm2_grow(array, count, sizeof *grown_); \
        if (grown_)                                                         \
            ((array) = grown_)[(count)++] = (__VA_ARGS__);                  \
        grown_ != NULL;                                                     \
    })

/* In a function whose last parameters are `format, ...`: snprintf() with those arguments. */
#define FORMAT_ARGUMENTS(text, size, format)       \
    do {                                           \
        va_list arguments_;                        \
        va_start(arguments_, format);              \
        vsnprintf(text, size, format, arguments_); \
        va_end(arguments_);                        \
    } while (0)

/* A path from a printf() format. The string lasts until the end of the enclosing block. */
#define PATH_OF(...) format_path((char[PATH_MAX]){0}, __VA_ARGS__)
static inline __attribute__((format(printf, 2, 3))) char *format_path(char *path,
                                                                      const char *format, ...)
{
    FORMAT_ARGUMENTS(path, PATH_MAX, format);
    return path;
}

static inline uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static inline bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Goes on after a short write or a signal. Returns false with errno. */
static inline bool write_whole(int fd, const void *data, size_t size)
{
    for (ssize_t written; size; size -= written, data = (const char *)data + written) {
        if ((written = TEMP_FAILURE_RETRY(write(fd, data, size))) < 0)
            return false;
    }
    return true;
}

/* Closes a descriptor unless it is negative, and keeps errno. */
static inline void close_if_open(int fd)
{
    int code = errno;
    if (fd >= 0)
        close(fd);
    errno = code;
}

/* Declares a descriptor that gets close_if_open() when it goes out of scope. */
#define SCOPED_FD __attribute__((cleanup(close_scoped_fd))) int
static inline void close_scoped_fd(const int *fd)
{
    close_if_open(*fd);
}

/* The same for an open folder, which may be NULL. */
#define SCOPED_DIR __attribute__((cleanup(close_scoped_dir))) DIR
static inline void close_scoped_dir(DIR *const *folder)
{
    if (*folder)
        closedir(*folder);
}
