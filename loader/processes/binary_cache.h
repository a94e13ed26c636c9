/*
 * The binaries behind the regions of a code map. The drain's cache keeps a binary open while a
 * process has it mapped, and links to it from the facility's folder (see names/file_id.h). Its
 * names can then be read when the trace is completed, even if it is deleted or in a container.
 *
 * A binary that nobody has mapped for some seconds is closed. If the trace may still need its names
 * and could not find it again, a copy takes the place of the link.
 */
#pragma once

#include "loader/common/clock.h"
#include "loader/processes/binaries.h"
#include "names/processes.h"

/* For how long a binary keeps its descriptor and its probes after its last use. */
#define BINARY_IDLE_NS (3 * NS_PER_SECOND)

struct binary_cache;
struct cached_binary;

/* Only one cache of a facility `publishes` links. NULL without memory. */
struct binary_cache *binary_cache_new(const char *facility_folder, bool publishes);
void binary_cache_free(struct binary_cache *cache);

/* Removes the links and copies. Needs no cache. */
void binary_cache_unpublish(const char *facility_folder);

/*
 * These three return NULL without memory. Their result counts as one use, until it is passed to
 * cached_binary_bind(). The first takes a mapping's own file, whose descriptor stays the caller's.
 * `real` is the inode that its probes are on, or zero.
 */
struct cached_binary *binary_cache_add(struct binary_cache *cache, const struct executable *mapping,
                                       int located, const struct binary_facts *facts,
                                       struct file_number real);
struct cached_binary *binary_cache_add_traced(struct binary_cache *cache,
                                              const struct traced_mapping *mapping);
struct cached_binary *binary_cache_add_vdso(struct binary_cache *cache);

/* Makes the binary the file of a region that is about to go into the model. Accepts NULL. */
void cached_binary_bind(struct cached_binary *cached, struct region *region);

/* Good until the next call on this cache. NULL when the file is gone. */
struct binary *cached_binary_open(struct cached_binary *cached);

/* Whether an open binary's file is unchanged since it was opened. */
bool cached_binary_is_intact(struct cached_binary *cached);

/* The path of the first binary that was found not to be intact, or NULL. */
const char *binary_cache_changed(const struct binary_cache *cache);

const char *cached_binary_path(const struct cached_binary *cached);

/* Whether binary_cache_add() has had this very file. */
bool cached_binary_is(const struct cached_binary *cached, const struct executable *mapping);

bool cached_binary_has_id(const struct cached_binary *cached, const struct file_id *id);

struct cache_sweep {
    /* Given. */
    uint64_t now;
    uint64_t needed_from; /* no file will have older hooks */
    bool wraps;           /* the newest binaries matter most */
    bool samples_stacks;  /* so a binary that the unwinder never met has hardly run */

    /* Found, by real device and inode, for the caller to free. */
    struct keymap used, deleted;
};

void binary_cache_sweep(struct binary_cache *cache, struct cache_sweep *sweep);
