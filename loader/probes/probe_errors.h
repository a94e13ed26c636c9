/* Why a glob has matched nothing. */
#pragma once

#include "loader/probes/probe_files.h"

/* Walks the files again for near names. Leaves a message, and returns a negative errno. */
int explain_no_match(const struct file_walk *files, const struct rule *rule);
