#include "loader/common/memory.h"

#include <inttypes.h>

#include "loader/common/error.h"
#include "loader/common/procfs.h"

/* The files of one version of the memory controller. */
struct controller {
    const char *name; /* as /proc/self/cgroup has it, with the colons */
    const char *root, *limit, *usage;
    const char *cache[2]; /* keys in memory.stat, for memory that the kernel can take back */
};

static const struct controller controllers[] = {
    {"0::",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     {"\nactive_file ", "\ninactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_active_file ", "\ntotal_inactive_file "}},
};

static int64_t room_in(const struct controller *controller, const char *folder)
{
    int64_t limit = read_number("", "%s/%s", folder, controller->limit);
    if (limit <= 0) /* also for "max" */
        return INT64_MAX;
    int64_t used = read_number("", "%s/%s", folder, controller->usage);
    for (int i = 0; i < 2; i++) {
        int64_t cache = read_number(controller->cache[i], "%s/memory.stat", folder);
        used -= MAX(cache, 0);
    }
    return limit - MIN(MAX(used, 0), limit);
}

/* The least room in the cgroup and those above it. In a container only the topmost may exist. */
static int64_t room_in_cgroup(const struct controller *controller)
{
    char list[4096];
    char *path =
        read_text(list, sizeof list, "/proc/self/cgroup") ? strstr(list, controller->name) : NULL;
    if (!path)
        return INT64_MAX;
    path += strlen(controller->name);
    int64_t least = INT64_MAX;
    for (char *end = strchrnul(path, '\n'); end; end = strrchr(path, '/')) {
        *end = 0;
        int64_t room = room_in(controller, PATH_OF("%s%s", controller->root, path));
        least = MIN(least, room);
    }
    return least;
}

int memory_check(uint64_t bytes)
{
    int64_t kilobytes = read_number("MemAvailable:", "/proc/meminfo");
    int64_t machine = kilobytes < 0 ? INT64_MAX : kilobytes * 1024, room = machine;
    for (size_t i = 0; i < sizeof controllers / sizeof *controllers; i++) {
        int64_t in_cgroup = room_in_cgroup(&controllers[i]);
        room = MIN(room, in_cgroup);
    }
    if (bytes <= (uint64_t)room / 10 * 9)
        return 0;
    return loader_fail(ENOMEM,
                       "the buffers need %" PRIu64 " MB of memory and %" PRId64
                       " MB are available%s; choose smaller ones with -s",
                       bytes >> 20, room >> 20, room < machine ? " in this cgroup" : "");
}
