/*
 * Processes of other PID namespaces, under a recorder without BPF. They know only their IDs in
 * their own namespace, to which they add that namespace's offset; see bpf/shared.h.
 */
#pragma once

#include "loader/facility/state.h"

/* The ID that the task which /proc calls `seen_as` has in its own PID namespace, or 0. */
uint32_t foreigner_own_id(pid_t seen_as);

/*
 * What /proc calls the process that says hello as `pid`, or 0. For one that has not `claimed` its
 * offset this does so, and notes in the shared file if that is another namespace's.
 */
pid_t foreigner_find(struct facility *facility, uint32_t pid, bool claimed);
