/*
 * From a symbol to the function that the source has. A compiler makes clones of a function and
 * splits parts off it, and marks each with a suffix: draw.constprop.0, draw.part.0, draw.cold.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What a trace stores behind a function's name, in this order. Each note ends with "]". */
#define NOTE_CLONE " [clone "        /* the suffixes of its symbol */
#define NOTE_FOLDED " [folded with " /* another function that has the same code */

/* The length of a symbol without those suffixes. Not for Go, whose names have dots of their own. */
size_t length_without_clone_suffixes(const char *symbol);

/* The first `length` bytes of a symbol, demangled, for the caller to free. */
char *source_name(const char *symbol, size_t length);

/* source_name() with the notes above. `twin` may be NULL. */
char *noted_name(const char *symbol, size_t length, const char *twin);

/* Whether the symbol is of the rest of a function, whose start may be inlined into its callers. */
bool is_split_part(const char *symbol);
