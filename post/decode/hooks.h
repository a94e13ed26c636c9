/* What hooks are called, and what they say in words. */
#pragma once

#include "names/threads.h"
#include "nrm2/nrm2.h"
#include "post/text/output.h"

#define HOOK_NAME_SIZE 64

/* Stores `sched/dispatch`, or `0x77/0x1` for codes without names. Returns the length. */
size_t hook_name(char name[HOOK_NAME_SIZE], uint32_t major, uint32_t minor);

/* The part of hook_name() before the slash. */
size_t hook_class(char name[HOOK_NAME_SIZE], uint32_t major);

/* The name of the hook's own thread, with size 0 if it has none. */
struct nrm2_buffer hook_thread_name(const struct threads *threads, const struct nrm2_hook *hook);

/* Writes the payload for a person to read. */
void hook_describe(struct output *out, const struct threads *threads, const struct nrm2_hook *hook);
