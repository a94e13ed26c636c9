/*
 * Processes of other PID namespaces, under a recorder without BPF. They know only their IDs in
 * their own namespace, to which they add that namespace's offset; see bpf/shared.h.
 */
#pragma once

#include "loader/facility/state.h"

/*
 * The PID in /proc of the process that announces itself as `pid`, or 0. Unless `claimed`, claims
 * the namespace's offset, and notes in the shared file if another namespace has that offset.
 */
pid_t foreigner_find(struct facility *facility, uint32_t pid, bool claimed);
