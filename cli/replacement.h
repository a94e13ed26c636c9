/* An output file that takes its name only once it is whole, so that a failure destroys nothing. */
#ifndef CLI_REPLACEMENT_H
#define CLI_REPLACEMENT_H

#include "cli/reading.h"

/* As reading_output_to(), for one file in a run. A device or a pipe is simply written to. */
bool replacement_open(struct reading *reading, const char *path);

/* Takes reading_close()'s status, and returns the command's. Does nothing if nothing was opened. */
int replacement_close(int status);

/* All of that at once, for a short text. Returns 0 or an errno. */
int replacement_write(const char *path, const char *text);

#endif
