/*
 * Files on overlayfs. Each mount gives a file numbers of its own, and a copy-up moves the file to
 * another inode under the same name and number. Mappings and uprobes belong to the inode in the
 * layer, the "real" one.
 */
#pragma once

#include "loader/common/procfs.h"
#include "loader/facility/state.h"

/* The real file that a process has mapped at an address. False without BPF, or once it is gone. */
bool layers_mapped_file(const struct facility *facility, pid_t pid, uint64_t address,
                        struct file_number *real);

/*
 * Offers each file that `path`, as process `pid` has it, might be in the layers of the mount behind
 * the descriptor `overlaid`. Returns an O_PATH descriptor of the accepted file, or -1.
 */
int layers_find(pid_t pid, int overlaid, const char *path, bool (*accept)(int located, void *),
                void *context);
