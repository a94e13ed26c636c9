/* swtrace's markers, through the shared library: marker PAUSE, or marker LOOP COUNT ROUNDS. */
#include <swtrace.h>

#include "bench/sparse.h"

LOOP(hook, SWTRACE_HOOK(0x77, 1, i, count))
LOOP(span, { SWTRACE_SPAN("span"); })
TIMED(time_span, { SWTRACE_SPAN("span"); })

int main(int argc, char **argv)
{
    return argc == 2
               ? run_sparse(argv[1], time_span)
               : run_loop((const struct loop[]){{"hook", hook}, {"span", span}, {0}}, argc, argv);
}
