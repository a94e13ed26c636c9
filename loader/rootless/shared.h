/*
 * The recorder's side of the file in bpf/shared.h, and the life of a facility that has no pins:
 * only the process that made it can use it, and the next such process removes what a killed one
 * left.
 */
#pragma once

#include "elf/maps.h"
#include "loader/facility/state.h"

uint64_t shared_size(const struct geometry *geometry);

/* Makes and maps the file, which holds the facility's direct lanes and its registry. */
int shared_create(struct facility *facility);

/* Names the file in the environment, and tells any outer recorder that it has been displaced. */
void shared_export(const struct facility *facility);

/* Whether the process with these maps has joined through the file. */
bool shared_is_mapped(const struct facility *facility, const struct maps *maps);

/* Tells the programs to stop using the file, and removes the file. Needs only the folder. */
void shared_remove(const struct facility *facility);

/* Holds until the handle is closed. Fails with EBUSY while another process has the claim. */
int unpinned_claim(struct facility *facility);

bool is_unpinned(const struct facility *facility);
