/*
 * The distinct addresses in the hooks of a file, which names.h names when the file is completed.
 * They are listed as records: NRM2_BOOK_CALLER for an address of the record's process, and
 * NRM2_BOOK_NAMES for addresses that names_fold() has tied to their modules.
 */
#pragma once

#include "loader/metadata/records.h"

struct addresses;

struct addresses *addresses_new(void);
void addresses_free(struct addresses *addresses); /* accepts NULL */

/* Takes in a checked section. Returns how many addresses were new. */
size_t addresses_note(struct addresses *addresses, const uint64_t *hooks, size_t size);

/* The caller may take records off the list. */
struct records *addresses_list(struct addresses *addresses);

/* The output's list is a file in the facility's folder: another process may complete the trace. */
#define ADDRESSES_FILE "names"
void addresses_store(const char *folder, const struct records *list, bool append);
struct records addresses_load(const char *folder);
