/*
 * The memory of the lanes that BPF does not write: the direct lanes, and those that the drain
 * writes. It is shared memory, of which only the pages in use exist. Root's is a tmpfs of the
 * facility's own, so that it neither fills up nor makes a marker wait for a disk.
 *
 * The recorder allocates each page of a direct lane before a writer may reach it. The page then
 * counts against the recorder's cgroup and not the application's, and a lack of room is an error
 * here and not a SIGBUS there.
 */
#pragma once

#include "loader/facility/state.h"

/* Mounts the tmpfs and makes its files. Fails with EPERM when mounting is not allowed. */
int lane_memory_make(struct facility *facility);

/* Sets `drain_slots`, and `direct` unless the shared file has that. */
int lane_memory_map(struct facility *facility);

/* Allocates the pages of a part of the direct file. */
int lane_memory_allocate(const struct facility *facility, void *start, size_t size);

/* Frees the slots' pages, also in every application that still has them mapped. */
void lane_memory_release(const struct facility *facility);

/* Needs only the folder. */
void lane_memory_remove(const struct facility *facility);
