/* Why a glob has matched nothing. */
#ifndef LOADER_PROBES_PROBE_ERRORS_H
#define LOADER_PROBES_PROBE_ERRORS_H

#include "loader/probes/probe_files.h"

/* Walks the files again for near names. Leaves a message, and returns a negative errno. */
int explain_no_match(const struct file_walk *files, const struct rule *rule);

#endif
