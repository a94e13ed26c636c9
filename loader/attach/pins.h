/*
 * Where a facility keeps its BPF maps and programs: in a bpffs of its own or, when it may not mount
 * one, as descriptors of the process that made it.
 */
#ifndef LOADER_ATTACH_PINS_H
#define LOADER_ATTACH_PINS_H

#include "loader/facility/state.h"

/* Fails with EPERM when mounting is not allowed. */
int pins_mount(struct facility *facility);
bool pins_are_mounted(const struct facility *facility);

/* `fd` stays the caller's. */
int pin_keep(struct facility *facility, const char *name, int fd);

/* A new descriptor, or a negative number with errno. */
int pin_open(const struct facility *facility, const char *name);

void pins_each(const struct facility *facility, const char *prefix,
               void (*visit)(const char *name, int fd, void *), void *context);

void pins_close(struct facility *facility);

#endif
