/* The processes in a facility's scope. BPF follows forks; this finds the existing processes. */
#pragma once

#include "loader/common/procfs.h"
#include "loader/facility/state.h"
#include "loader/metadata/records.h"

/* Adds a process and its descendants, unless the scope has it. False when there is no room. */
bool scope_add_root(struct facility_settings *settings, pid_t pid);

/* Checks that the roots of the scope exist, and replaces a thread by its process. */
int scope_check(struct facility_settings *settings);

int scope_seed(struct facility *facility);

bool scope_has(const struct facility *facility, uint32_t pid);

/* Visits a parent before its children. */
void scope_each_process(const struct facility *facility,
                        void (*visit)(pid_t pid, pid_t parent, void *context), void *context);

/* Adds the MTE hooks that introduce a process's threads, as of the facility's creation. */
void scope_describe_tasks(const struct facility *facility, pid_t pid, pid_t parent,
                          struct records *records);

void scope_each_executable(const struct facility *facility,
                           void (*visit)(const struct executable *, void *), void *context);
