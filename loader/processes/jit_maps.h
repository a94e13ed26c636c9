/*
 * A process in a container writes perf-PID.map to its own /tmp, with the PID of its own namespace.
 * Both vanish with the container, so the drain keeps that /tmp open and links `jit/PID` to the
 * file.
 */
#pragma once

#include "loader/metadata/records.h"

#define MOST_JIT_FOLDERS 256

/* Zero but for the facility's folder at first. */
struct jit_maps {
    const char *facility_folder;
    uint32_t latest_pid;
    size_t count;
    int folders[MOST_JIT_FOLDERS];
};

/* The process has mapped code without a file. */
void jit_maps_add(struct jit_maps *maps, uint32_t pid);

/* Lets go of the processes of which the MTE log no longer tells. */
void jit_maps_forget(struct jit_maps *maps, const struct records *log);

void jit_maps_close(struct jit_maps *maps);

void jit_maps_unpublish(const char *facility_folder);
