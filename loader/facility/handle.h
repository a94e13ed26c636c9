/* The basic parts of a handle: its folder, its mappings and its lock. */
#pragma once

#include "loader/facility/state.h"

/* Makes a handle that has only a name and a folder. Close the handle even if this fails. */
int handle_new(const char *name, struct facility **result);

/* As open(), in the facility's folder. */
int handle_open_file(const struct facility *facility, const char *name, int flags);

void handle_remove_file(const struct facility *facility, const char *name);

/* Maps `fd` until the handle is closed, and closes `fd`. NULL with a message on failure. */
void *facility_map(struct facility *facility, int fd, size_t size, const char *what);

/* The same for memory of this process's own. */
void *facility_map_anonymous(struct facility *facility, size_t size, const char *what);

/* Fails, unlocked, once the facility has been freed, unless the caller is its recorder. */
int facility_lock(struct facility *facility);

/* For changes that attach or write to the output, which fail unless facility_may_attach(). */
int lock_as_owner(struct facility *facility);

/*
 * These two cannot fail. They bracket a slow step in the middle of work that must finish. If the
 * facility is freed meanwhile, its lanes keep their hooks until this handle is closed.
 */
void facility_unlock_briefly(struct facility *facility);
void facility_relock(struct facility *facility);

/* Returns `status`. */
int facility_unlock(struct facility *facility, int status);

/* Returns 0 or an errno; with `wait` false, EBUSY when the mutex is locked. */
int robust_lock(pthread_mutex_t *mutex, bool wait);
