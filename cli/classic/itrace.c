/* Performance Inspector's scripts may call these, and should learn why nothing happens. */
#include "cli/common/cli.h"

#define NOT_OFFERED                                                                           \
    "instruction tracing is not offered; 'swtrace record --function GLOB' traces calls, and " \
    "'swtrace tprof --by line' shows where the time goes"

static int run(int argc, char **argv)
{
    (void)argc;
    return cli_fail("%s: " NOT_OFFERED, argv[0]);
}

const struct command command_it_install = {"it_install", run, NULL,
                                           "swtrace it_install\n\nFails: " NOT_OFFERED ".\n"};
const struct command command_it_remove = {"it_remove", run, NULL,
                                          "swtrace it_remove\n\nFails: " NOT_OFFERED ".\n"};
