/*
 * Some programs copy their own code into anonymous huge pages at the same addresses, for speed.
 * The kernel then shows no file there, but the code still has that file's names and unwind rules.
 */
#pragma once

#include "loader/common/procfs.h"
#include "loader/facility/state.h"

/*
 * If `mapping`, which is not a binary's, holds such a copy, describes it as a mapping of the
 * original and returns an O_PATH descriptor of the file, else -1. `path` has room for PATH_MAX.
 */
int moved_code_locate(struct facility *facility, const struct executable *mapping,
                      struct executable *original, char *path);
