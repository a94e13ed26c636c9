/* $SWTRACE_DIR: the facilities' folders, and the registry through which applications find them. */
#pragma once

#include "bpf/layout.h"

/* Checks the name, and fills in its folder's path, of at most FOLDER_MAX bytes. */
int home_folder(const char *name, char *folder);

/* Makes the home if need be. Returns a descriptor that holds its lock, or a negative errno. */
int home_lock(void);

/* Returns the registry's descriptor, or a negative errno. `create` needs the home's lock. */
int registry_open(bool create);

/* These two need the home's lock. The first returns the entry's index or a negative errno. */
int registry_add(struct registry *registry, const char *name, uint64_t id);
void registry_remove(const char *name);

/* Makes the marker library in every process choose its route again. */
void registry_changed(struct registry *registry);

/* Whether the home is the per-user default of a process without root. */
bool home_is_own(void);
