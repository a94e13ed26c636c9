/* The user who typed the command: under sudo, the one who invoked that. */
#ifndef CLI_INVOKER_H
#define CLI_INVOKER_H

#include <stdbool.h>
#include <sys/types.h>

uid_t invoker_id(void);

/* NULL when it is not known. */
const char *invoker_home(void);

/*
 * Between these two, files are reached with the invoker's rights, and new ones are the invoker's.
 * The first returns whether that gave up any rights. Both keep errno.
 */
bool invoker_begin(void);
void invoker_end(void);

#endif
