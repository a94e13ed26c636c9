/* Stepping through the start of the command, as a debugger does, until its files are mapped. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * `pid` is a child that calls exec once `gate` is closed, which this does. It calls `is_done` with
 * the child stopped, after the exec and after each library has been mapped, and lets the child go
 * when that returns true or the dynamic linker has no more to map. It never reaps the child, and if
 * the kernel refuses ptrace() the child simply runs.
 */
void command_follow_start(pid_t pid, int gate, bool (*is_done)(void *context, pid_t pid),
                          void *context);
