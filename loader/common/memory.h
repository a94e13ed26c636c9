/* How much memory the buffers may take. */
#pragma once

#include <stdint.h>

/*
 * Fails unless both the machine and this process's cgroup have room. Asking the kernel for too
 * much would set its OOM killer on other programs.
 */
int memory_check(uint64_t bytes);
