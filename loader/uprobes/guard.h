/*
 * The facility's side of its guard, the process that holds its uprobes; see guard/table.h. Apart
 * from the last two, these need the facility's lock.
 */
#pragma once

#include "guard/table.h"
#include "loader/uprobes/uprobes.h"

/* NULL while the facility has never had a guard. */
struct guard_table *guard_table(struct facility *facility);

static inline enum guard_state guard_state_of(const struct guard_entry *entry)
{
    return __atomic_load_n(&entry->state, __ATOMIC_ACQUIRE);
}

#define FOR_EACH_GUARD_ENTRY(name, table)                                 \
    for (struct guard_entry * (name) = (table) ? (table)->entries : NULL; \
         (table) && (name) < (table)->entries + (table)->used; (name)++)

/* Starts the guard, unless it is running. */
int guard_start(struct facility *facility);

/* Gives the guard the links, which the caller must then close before `file`. */
int guard_hand_over(struct facility *facility, const struct guard_entry *description, int file,
                    bool leased, const struct uprobe_links *links);

/* Sends GUARD_RELEASE, or GUARD_RENEW, after which reattach.h attaches the probes again. */
int guard_tell(struct facility *facility, enum guard_order order, const struct guard_entry *entry);
void guard_await_release(struct facility *facility, const struct guard_entry *entry);

/* Whether an entry has become GUARD_DETACHING or GUARD_DETACHED since the last call. */
bool guard_has_news(struct facility *facility);

/* Ends the guard and removes its files. It needs only the handle's folder. */
void guard_remove(struct facility *facility);

/* Frees the handle's part. */
void guard_close(struct facility *facility);
