#include "cli/common/invoker.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/common/cli.h"

const struct invoker *cli_invoker(void)
{
    const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
    if (!geteuid() && user && group) {
        cli_number("SUDO_UID", user, 0, UINT32_MAX - 1);
        cli_number("SUDO_GID", group, 0, UINT32_MAX - 1);
    }
    return invoker_of_process();
}

uid_t invoker_id(void)
{
    return cli_invoker()->user ? cli_invoker()->user : geteuid();
}

const char *invoker_home(void)
{
    const char *home = getenv("HOME");
    /* sudo sets HOME to root's. */
    if (cli_invoker()->user || !home || !*home) {
        const struct passwd *entry = getpwuid(invoker_id());
        return entry ? entry->pw_dir : NULL;
    }
    return home;
}

void act_as_invoker(struct own_rights *own)
{
    if (!invoker_begin(cli_invoker(), own))
        exit(cli_fail("cannot act as user %u, who ran sudo: %s", invoker_id(), strerror(errno)));
}
