/*
 * A container's debug files vanish with the container, before the trace is completed. So the drain
 * keeps such debug folders open, and links to them in the facility's folder of binaries.
 */
#pragma once

#include "elf/binary.h"

#define MOST_DEBUG_FOLDERS 32 /* then the oldest gives way */

/* Zero is empty. */
struct debug_folders {
    size_t added;
    int fds[MOST_DEBUG_FOLDERS];
};

/* Keeps the debug folders of the binary at `path` under `root`, and links them in `links`. */
void debug_folders_add(struct debug_folders *folders, int links, struct binary *binary,
                       const char *root, const char *path);
void debug_folders_close(struct debug_folders *folders);

/* binary_find_debug_file(), with the folders that a facility's drain keeps. */
void debug_folders_search(const char *facility_folder, struct binary *binary, const char *path);
