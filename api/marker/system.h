/*
 * What joining needs of the system. Calls are made raw: libc's wrappers are cancellation points,
 * and sanitizers intercept them.
 */
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "api/marker/marker.h"

INLINE int64_t clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000ll + time.tv_nsec;
}

INLINE void *map(void *address, size_t size, int protection, int flags, long fd)
{
    return (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, fd, 0L);
}

/* Accepts MAP_FAILED. Unlike mmap with MAP_FIXED, it leaves no hole at `to` if the file refuses. */
INLINE void *move_mapping(void *from, size_t size, void *to)
{
    if (from == MAP_FAILED)
        return from;
    void *moved =
        (void *)syscall(SYS_mremap, from, size, size, (long)(MREMAP_MAYMOVE | MREMAP_FIXED), to);
    if (moved == MAP_FAILED)
        syscall(SYS_munmap, from, size);
    return moved;
}
