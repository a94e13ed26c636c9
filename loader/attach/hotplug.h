/* Notices CPUs that come and go. A perf event dies with its CPU, and a new CPU has none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct hotplug;

/* NULL without memory. Free the result with free(). */
struct hotplug *hotplug_new(uint32_t cpus);

/* Whether any CPU has come online since the last call, even after only a moment offline. */
bool hotplug_look(struct hotplug *hotplug);

/* Whether `cpu` has come online, after hotplug_look() returned true. */
bool hotplug_arrived(const struct hotplug *hotplug, uint32_t cpu);

/* sysfs shows a CPU before perf accepts it. This makes the next look report the CPU again. */
void hotplug_not_ready(struct hotplug *hotplug, uint32_t cpu);

/* Whether opening a perf event failed with this errno because the CPU is offline or absent. */
bool hotplug_explains(uint32_t cpu, int code);
