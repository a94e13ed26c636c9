/* The user who ran sudo, and how one thread takes on that user's rights for a moment. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <sys/types.h>

#define INVOKER_GROUPS 1024 /* further groups give no rights */

/* Plain data, so that a facility can keep it. All zero without sudo. */
struct invoker {
    uid_t user;
    gid_t group;
    int group_count;
    gid_t groups[INVOKER_GROUPS];
};

/* This process's invoker, from SUDO_UID and SUDO_GID if it runs as root. Cached. */
const struct invoker *invoker_of_process(void);

/* What a thread had before invoker_begin(). */
struct own_rights {
    bool lowered;
    struct invoker ids;
    struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
    int dumpable, death_signal;
};

/*
 * Between these two calls, the calling thread has the invoker's user ID and groups and no
 * capabilities. Other threads keep their rights. Without sudo both do nothing. A failed
 * invoker_begin() sets errno and changes nothing. invoker_end() keeps errno, and is always safe.
 */
bool invoker_begin(const struct invoker *invoker, struct own_rights *own);
void invoker_end(struct own_rights *own);

/* Makes one call, which returns -1 and sets errno on failure, with the invoker's rights. */
#define AS_INVOKER(invoker, call)                                       \
    ({                                                                  \
        struct own_rights own_;                                         \
        int result_ = invoker_begin(invoker, &own_) ? (int)(call) : -1; \
        invoker_end(&own_);                                             \
        result_;                                                        \
    })

/* strerror(), with a word on sudo where the invoker's rights were the reason. */
const char *invoker_strerror(const struct invoker *invoker, int code);
