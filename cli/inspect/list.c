#include "cli/inspect/list_binary.h"
#include "cli/inspect/list_events.h"
#include "cli/reading/reading.h"

static int run(int argc, char **argv)
{
    static const struct option options[] = {FORMAT_OPTION, {0}};
    enum row_format format = FORMAT_TEXT;
    while (cli_option(argc, argv, "", options) != -1)
        format = reading_format(optarg);
    if (optind == argc && format != FORMAT_TEXT)
        cli_usage("the events are listed only as text; --format needs a BINARY");
    if (optind == argc)
        return list_events();
    const char *binary = argv[optind++];
    return list_binary(binary, cli_operand(argc, argv, NULL), format);
}

const struct command command_list = {
    "list", run, "show the events, or a binary's USDT probes and functions",
    "swtrace list\n       swtrace list [OPTIONS] BINARY [GLOB]\n\n" FORMAT_USAGE};
