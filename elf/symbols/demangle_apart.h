/* Inside elf/: running the demangler where a hostile name can do no harm. */
#pragma once

#include <stddef.h>

/*
 * Calls `work` on a stack of `stack_size` bytes, and gives up on it after a tenth of a second of
 * CPU time. So `work` must not allocate or lock, and must say in `context` whether it has finished.
 * Nothing is called once a few calls have run out of time.
 */
void run_apart(void (*work)(void *context), void *context, size_t stack_size);
