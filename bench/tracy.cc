// A Tracy zone, through its shared library. No profiler connects, so the zones stay in memory.
#ifdef TRACY_ENABLE
#include <tracy/Tracy.hpp>

#include "bench/sparse.h"

LOOP(zone, { ZoneScopedN("span"); })
TIMED(time_zone, { ZoneScopedN("span"); })

int main(int argc, char **argv)
{
    static const struct loop loops[] = {{"span", zone}, {}};
    return argc == 2 ? run_sparse(argv[1], time_zone) : run_loop(loops, argc, argv);
}
#endif
