/*
 * Address translation for reports. `struct reading` holds a translator that has seen every MTE hook
 * so far. names/translator.h has the places and the calls that make them:
 *
 *     const struct place *place = translate(reading->translator, hook->pid, hook->values[0]);
 *     ticks[place->function_id]++;
 */
#pragma once

#include "names/translator.h"
#include "nrm2/writer.h"

#define TRANSLATE_MESSAGE_SIZE 1024

/*
 * A translator with the names that a trace has kept and the user's files. Call it before reading:
 * it leaves the trace at its start. On failure it returns NULL, and `message` says why.
 */
struct translator *translate_open(struct nrm2_trace *trace,
                                  const struct translator_options *options,
                                  char message[TRANSLATE_MESSAGE_SIZE]);

/* Translates every address of a hook: its own, its caller and its stack. */
void translate_use(struct translator *translator, const struct nrm2_hook *hook);

/*
 * Gives the hooks that keep the names, lines and inlined frames of all places translated so far.
 * They belong, in order, in a trace's final sections before the totals. Each is under 8 KB, and
 * there may be many. Returns 0, -ENOMEM, or the first other result of `emit`.
 */
int translate_write_names(struct translator *translator, uint64_t time,
                          int (*emit)(void *context, const struct nrm2_new_hook *hook),
                          void *context);

/*
 * Gives a sentence, safe to print, for each of the few modules whose missing names cost the most
 * hooks, and one that counts the rest. The same follows for debug data that was not read.
 */
void translate_warn(const struct translator *translator, void (*say)(const char *sentence));

/* Frees the arrays, whose strings are the caller's. */
void translation_options_free(struct translator_options *options);
