#include "cli/invoker.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "cli/facility.h"

static gid_t own_groups[NGROUPS_MAX];
static int own_group_count = -1;

static bool under_sudo(uid_t *user, gid_t *group)
{
    static struct facility_settings settings;
    settings.owner = geteuid();
    own_as_invoker(&settings);
    *user = settings.owner;
    *group = settings.owner_group;
    return *user != geteuid();
}

uid_t invoker_id(void)
{
    uid_t user;
    under_sudo(&user, &(gid_t){0});
    return user;
}

const char *invoker_home(void)
{
    const char *home = getenv("HOME");
    uid_t user;
    /* sudo sets HOME to root's. */
    if (under_sudo(&user, &(gid_t){0}) || !home || !*home) {
        const struct passwd *entry = getpwuid(user);
        return entry ? entry->pw_dir : NULL;
    }
    return home;
}

bool invoker_begin(void)
{
    uid_t user;
    gid_t group;
    if (!under_sudo(&user, &group))
        return false;
    int code = errno;
    own_group_count = getgroups(NGROUPS_MAX, own_groups);
    const struct passwd *entry = getpwuid(user);
    if (!entry || initgroups(entry->pw_name, group))
        setgroups(0, NULL);
    setfsgid(group);
    setfsuid(user);
    if ((uid_t)setfsuid(-1) != user)
        exit(cli_fail("cannot act as user %u, who ran sudo", user));
    errno = code;
    return true;
}

void invoker_end(void)
{
    if (own_group_count < 0)
        return;
    int code = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    setgroups((size_t)own_group_count, own_groups);
    own_group_count = -1;
    errno = code;
}
