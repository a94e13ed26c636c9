/*
 * The semaphores that the kernel would miscount (see elf/probing/usdt_semaphores.h) are left to the
 * recorder. It sets a bit of its own in each semaphore, in the memory of every process in scope,
 * and clears it at the end. NULL stands for none.
 */
#pragma once

#include "loader/probes/probe_targets.h"

struct semaphores;

/*
 * Adds such semaphores of the target's chosen probes, and raises them in running processes. Warns
 * of each chosen probe that may not fire as it should. Returns 0 or a negative errno.
 */
int semaphores_add(struct semaphores **semaphores, const struct target *target);

/* Whether the command, or a library that it starts with, has semaphores yet to be raised. */
bool semaphores_await_command(const struct semaphores *semaphores);

/* Raises the semaphores that the command has mapped so far. Returns whether all are raised. */
bool semaphores_raise_in_command(void *semaphores, pid_t pid);

/* Raises the semaphores in a new mapping. False if the code may have run before that. */
bool semaphores_saw(struct semaphores *semaphores, const struct executable *mapping, int located);

/* Lowers the semaphores, and frees the list. */
void semaphores_free(struct semaphores *semaphores);
