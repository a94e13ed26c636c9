/*
 * The semaphores that the kernel would miscount (see elf/probing/usdt_semaphores.h) are not given
 * to it. The recorder sets a bit of its own in each, in the memory of every process in scope, and
 * clears it at the end. NULL stands for none.
 */
#pragma once

#include "loader/probes/probe_targets.h"

struct semaphores;

/*
 * Takes on those of the target's chosen probes, and raises them in the processes that run already.
 * It warns of each chosen probe that may not fire as it should. Returns 0 or a negative errno.
 */
int semaphores_add(struct semaphores **semaphores, const struct target *target);

/* Whether the command, or a library that it starts with, has any. */
bool semaphores_await_command(const struct semaphores *semaphores);

/* Raises them wherever the command has them mapped by now. Returns whether that is all of them. */
bool semaphores_raise_in_command(void *semaphores, pid_t pid);

/* Raises them in a new mapping. Returns false if its code may have run without that. */
bool semaphores_saw(struct semaphores *semaphores, const struct executable *mapping, int located);

/* Lowers them. */
void semaphores_free(struct semaphores *semaphores);
