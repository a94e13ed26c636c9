/* The C library's wrappers would change the IDs of every thread, so these are bare system calls. */
#include "loader/files/invoker.h"

#include <errno.h>
#include <grp.h>
#include <pthread.h>
#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CAPABILITIES(call, data) \
    syscall(call, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, data)

static struct invoker process_invoker;

static bool read_id(const char *variable, uint32_t *id)
{
    const char *text = secure_getenv(variable);
    char *end = NULL;
    unsigned long long number = text ? strtoull(text, &end, 10) : 0;
    *id = (uint32_t)number;
    return text && end != text && !*end && number < UINT32_MAX;
}

static void find_invoker(void)
{
    struct invoker *invoker = &process_invoker;
    uid_t user;
    if (geteuid() || !read_id("SUDO_UID", &user) || !user)
        return;
    struct passwd entry, *account = NULL;
    char strings[4096];
    getpwuid_r(user, &entry, strings, sizeof strings, &account);
    if (!read_id("SUDO_GID", &invoker->group))
        invoker->group = account ? account->pw_gid : user;
    invoker->user = user;
    invoker->group_count = account ? INVOKER_GROUPS : 0;
    if (account &&
        getgrouplist(account->pw_name, invoker->group, invoker->groups, &invoker->group_count) < 0)
        invoker->group_count = invoker->group_count < INVOKER_GROUPS ? 0 : INVOKER_GROUPS;
}

const struct invoker *invoker_of_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_invoker);
    return &process_invoker;
}

bool invoker_begin(const struct invoker *invoker, struct own_rights *own)
{
    own->lowered = false;
    if (!invoker->user || geteuid())
        return true;
    own->ids.group = getegid();
    own->ids.group_count = getgroups(INVOKER_GROUPS, own->ids.groups);
    own->dumpable = prctl(PR_GET_DUMPABLE);
    if (own->ids.group_count < 0 || prctl(PR_GET_PDEATHSIG, &own->death_signal) ||
        CAPABILITIES(SYS_capget, own->capabilities))
        return false;
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3];
    memcpy(none, own->capabilities, sizeof none);
    none[0].effective = none[1].effective = 0;
    own->lowered = true;
    if (!syscall(SYS_setgroups, invoker->group_count, invoker->groups) &&
        !syscall(SYS_setresgid, -1, invoker->group, -1) &&
        !syscall(SYS_setresuid, -1, invoker->user, -1) && !CAPABILITIES(SYS_capset, none))
        return true;
    invoker_end(own);
    errno = EPERM;
    return false;
}

void invoker_end(struct own_rights *own)
{
    if (!own->lowered)
        return;
    int code = errno;
    syscall(SYS_setresuid, -1, 0, -1);
    CAPABILITIES(SYS_capset, own->capabilities);
    syscall(SYS_setresgid, -1, own->ids.group, -1);
    syscall(SYS_setgroups, own->ids.group_count, own->ids.groups);
    /* The kernel resets both settings whenever an ID changes. */
    prctl(PR_SET_DUMPABLE, own->dumpable);
    prctl(PR_SET_PDEATHSIG, own->death_signal);
    own->lowered = false;
    errno = code;
}

const char *invoker_strerror(const struct invoker *invoker, int code)
{
    if (invoker->user && code == EACCES)
        return "Permission denied to the user who ran sudo ('sudo env -u SUDO_UID' acts as root)";
    if (invoker->user && code == EPERM)
        return "Operation not permitted as the user who ran sudo ('env -u SUDO_UID' acts as root)";
    return strerror(code);
}
