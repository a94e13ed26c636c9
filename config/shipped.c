/* Built in, so that they are found wherever the program is. */
#include "config/store.h"

const struct shipped_configuration shipped_configurations[] = {
    {"cpu", "[swtrace]\n"
            "description = Where the CPU time goes, for tprof and flame graphs\n"
            "[record]\n"
            "rate = 1997\n"
            "[events]\n"
            "mark = on\n"
            "tprof = on\n"},
    {"io", "[swtrace]\n"
           "description = System calls with their arguments and paths, and the waits in them\n"
           "[record]\n"
           "buffer-size = 16M\n"
           "[events]\n"
           "user = on\n"
           "mark = on\n"
           "syscall = wide\n"
           "sched = on\n"
           "fault = on\n"},
    {"latency", "[swtrace]\n"
                "description = Why a span was slow: waits, system calls, interrupts and faults, "
                "for explain\n"
                "[record]\n"
                "buffer-size = 16M\n"
                "[events]\n"
                "user = on\n"
                "mark = on\n"
                "pthread = on\n"
                "function = on\n"
                "sched = wide\n"
                "syscall = on\n"
                "irq = on\n"
                "fault = on\n"
                "tprof = on\n"},
    {0},
};
