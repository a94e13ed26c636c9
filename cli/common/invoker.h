/* The user who typed the command: under sudo, the one who invoked that. */
#ifndef CLI_COMMON_INVOKER_H
#define CLI_COMMON_INVOKER_H

#include "loader/files/invoker.h"

/* Exits if sudo's variables are not numbers. */
const struct invoker *cli_invoker(void);

uid_t invoker_id(void);

/* NULL when it is not known. */
const char *invoker_home(void);

/* invoker_begin(), for several calls in a row. Exits when that fails. */
void act_as_invoker(struct own_rights *own);

#endif
