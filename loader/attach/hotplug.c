#include "loader/attach/hotplug.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "loader/common/clock.h"
#include "loader/common/procfs.h"

/* Suspending the machine takes CPUs away and brings them back without a device event. */
#define LOOK_ANYWAY_NS NS_PER_SECOND
/* Reading the count of device events costs as much as the rest of a quiet round. */
#define SHORTEST_GAP_NS (40 * NS_PER_MS)

struct hotplug {
    int64_t device_events;
    uint64_t counted, looked;
    uint32_t count;
    struct {
        ino_t life;
        bool arrived;
    } cpus[];
};

/* The inode of a sysfs folder that is recreated whenever the CPU comes online. 0 if offline. */
static ino_t life_of(uint32_t cpu)
{
    struct stat folder;
    return stat(PATH_OF("/sys/devices/system/cpu/cpu%u/topology", cpu), &folder) ? 0
                                                                                 : folder.st_ino;
}

bool hotplug_explains(uint32_t cpu, int code)
{
    bool is_absent = code == EINVAL && !life_of(cpu) && life_of(0);
    errno = code;
    return is_absent || code == ENODEV;
}

struct hotplug *hotplug_new(uint32_t cpus)
{
    struct hotplug *hotplug = calloc(1, sizeof *hotplug + cpus * sizeof *hotplug->cpus);
    if (hotplug) {
        hotplug->count = cpus;
        hotplug_look(hotplug);
    }
    return hotplug;
}

bool hotplug_look(struct hotplug *hotplug)
{
    uint64_t now = clock_now();
    if (now - hotplug->counted < SHORTEST_GAP_NS)
        return false;
    hotplug->counted = now;
    int64_t device_events = read_number("", "/sys/kernel/uevent_seqnum");
    if (device_events == hotplug->device_events && now - hotplug->looked < LOOK_ANYWAY_NS)
        return false;
    hotplug->device_events = device_events;
    hotplug->looked = now;

    bool any = false;
    for (uint32_t cpu = 0; cpu < hotplug->count; cpu++) {
        ino_t life = life_of(cpu);
        any |= hotplug->cpus[cpu].arrived = life && life != hotplug->cpus[cpu].life;
        hotplug->cpus[cpu].life = life;
    }
    return any;
}

bool hotplug_arrived(const struct hotplug *hotplug, uint32_t cpu)
{
    return hotplug->cpus[cpu].arrived;
}

void hotplug_not_ready(struct hotplug *hotplug, uint32_t cpu)
{
    hotplug->cpus[cpu].life = 0;
}
