/* Shrinks a list of MTE hooks to what explains the hooks from some time on. */
#pragma once

#include "loader/metadata/records.h"

/*
 * Replaces the records before `horizon` by the tasks, names and mappings that were alive then. The
 * list is left sorted, and is otherwise unchanged if memory runs out.
 */
void records_compact(struct records *records, uint64_t horizon);
