/*
 * The binaries that the drain keeps open: for unwinding, and so that their names can be read when
 * the trace is completed, even if they are deleted or in another mount namespace by then. Each is
 * published as a link in the facility's folder; see names/file_id.h.
 */
#ifndef LOADER_PROCESSES_BINARY_CACHE_H
#define LOADER_PROCESSES_BINARY_CACHE_H

#include "loader/processes/binaries.h"

struct binary_cache;
struct cached_binary;

struct binary_cache *binary_cache_new(const char *facility_folder);
void binary_cache_free(struct binary_cache *cache);

/* Removes the links. It needs no cache. */
void binary_cache_unpublish(const char *facility_folder);

/* Each returns a new reference, or NULL. `located` stays the caller's. */
struct cached_binary *binary_cache_add(struct binary_cache *cache, int located,
                                       const struct binary_facts *facts, const char *path);
struct cached_binary *binary_cache_add_vdso(struct binary_cache *cache);

/* Names a process that maps the file, in whose root its debug file may be. */
void cached_binary_set_process(struct cached_binary *cached, uint32_t pid);

/* These two accept NULL. */
void cached_binary_retain(struct cached_binary *cached);
void cached_binary_release(struct cached_binary *cached);

/* Good until the next call on this cache. NULL when the file is gone. */
struct binary *cached_binary_open(struct cached_binary *cached);

#endif
