/* Notices CPUs that come and go. A perf event dies with its CPU, and a new CPU has none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct hotplug;

/* NULL without memory. free() ends it. */
struct hotplug *hotplug_new(uint32_t cpus);

/* Whether any CPU has come online since the last look, also one that was online then. */
bool hotplug_look(struct hotplug *hotplug);

/* Whether this one has, after a look that returned true. */
bool hotplug_arrived(const struct hotplug *hotplug, uint32_t cpu);

/* A CPU shows before perf accepts it. This makes it arrive again when the kernel is done. */
void hotplug_not_ready(struct hotplug *hotplug, uint32_t cpu);
