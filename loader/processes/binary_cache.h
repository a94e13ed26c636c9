/*
 * The binaries that the drain keeps open: for unwinding, and so that their names can be read when
 * the trace is completed, even if they are deleted or in another mount namespace by then. Each is
 * published as a link in the facility's folder; see names/file_id.h.
 */
#ifndef LOADER_PROCESSES_BINARY_CACHE_H
#define LOADER_PROCESSES_BINARY_CACHE_H

#include "loader/processes/binaries.h"

struct holdings;
struct held;

struct holdings *holdings_new(const char *facility_folder);
void holdings_free(struct holdings *holdings);

/* Removes the links. It needs no holdings. */
void holdings_unpublish(const char *facility_folder);

/* Each returns a new reference, or NULL. `located` stays the caller's. */
struct held *held_file(struct holdings *holdings, int located, const struct binary_facts *facts,
                       const char *path);
struct held *held_vdso(struct holdings *holdings);

/* Names a process that maps the file, in whose root its debug file may be. */
void held_set_process(struct held *held, uint32_t pid);

/* These two accept NULL. */
void held_retain(struct held *held);
void held_release(struct held *held);

/* Good until the next call on these holdings. NULL when the file is gone. */
struct binary *held_binary(struct held *held);

#endif
