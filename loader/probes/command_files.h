/* The binaries that a command will start with, found before it runs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct command_files {
    char **paths; /* the program, or a script's interpreter, and then its libraries */
    size_t count; /* 0 when there is no such command */
};

/* As execvp() would. Fills `found`, of PATH_MAX, with a path without links. */
bool command_find(const char *command, char *found);

/* The dynamic linker lists the libraries. It runs as `user` and `group`, unless `user` is -1. */
int command_files_find(const char *command, uid_t user, gid_t group, struct command_files *files);

void command_files_free(struct command_files *files);
