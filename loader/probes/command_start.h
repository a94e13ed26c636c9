/* Stepping through the start of the command, as a debugger does, until its files are mapped. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * `pid` is a child that calls exec once this function closes `gate`. `is_done` is called with the
 * child stopped, after the exec and after each library has been mapped. The child is released when
 * `is_done` returns true or the dynamic linker has no more to map, and is never reaped here. If the
 * kernel refuses ptrace(), the child simply runs.
 */
void command_follow_start(pid_t pid, int gate, bool (*is_done)(void *context, pid_t pid),
                          void *context);
