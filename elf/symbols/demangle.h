/* C++ and Rust names as their authors wrote them. */
#pragma once

#include <stdbool.h>

/*
 * Returns a string for the caller to free, or NULL when the name is not mangled. A suffix such as
 * ".cold" or "@plt" is kept; ABI tags and Rust's hashes are dropped. A name that would pass 16 KB
 * loses its template arguments, and ends in a hash that tells it from others.
 */
char *demangle(const char *name, bool with_parameters);

/* Removes each "[abi:TAG]" from `text`. */
void remove_abi_tags(char *text);
