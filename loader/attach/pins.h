/*
 * Where a facility keeps its BPF maps and programs: in a bpffs of its own or, when it may not mount
 * one, as descriptors of the process that made it.
 */
#pragma once

#include "loader/facility/handle.h"

/* Fills `path`, which has room for PATH_MAX, and returns it. */
char *pin_path(const struct facility *facility, const char *name, char *path);

/* Fails with EPERM when mounting is not allowed. */
int pins_mount(struct facility *facility);
bool pins_are_mounted(const struct facility *facility);

/* `fd` stays the caller's. */
int pin_keep(struct facility *facility, const char *name, int fd);

/* A new descriptor, or a negative number with errno. */
int pin_open(const struct facility *facility, const char *name);

void pins_close(struct facility *facility);

const char *program_pin_name(const char *program, char name[PIN_NAME_MAX]);

/* False for one whose tracepoint this kernel lacks. */
bool program_exists(const struct facility *facility, const char *name);

/* Returns a descriptor, or a negative errno. */
int program_open(const struct facility *facility, const char *name);

/* How often the kernel has skipped a program that would have re-entered itself. */
uint64_t programs_missed(const struct facility *facility);
