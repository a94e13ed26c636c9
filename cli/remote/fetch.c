/* Fetches what a broken `record --target` has left on the target. */
#include <string.h>
#include <unistd.h>

#include "cli/remote/record.h"

enum {
    PART = 256,
    SWTRACE,
    SUDO,
    TIMEOUT
};

static const char usage[] =
    "swtrace fetch [OPTIONS] ssh://[USER@]HOST[:PORT] FOLDER\n\n"
    "  -o, --output FILE          the trace (swtrace.nrm2); - for standard output\n"
    "      --part FILE            the start of a broken stream, which the result replaces\n"
    "      --target-swtrace PATH  where swtrace is on the target\n"
    "      --target-sudo          run it with sudo\n"
    "      --target-timeout TIME  of silence, after which the connection counts as broken (60s)\n"
    "  -q, --quiet                no live line and no summary\n";

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},
        {"part", required_argument, NULL, PART},
        {"target-swtrace", required_argument, NULL, SWTRACE},
        {"target-sudo", no_argument, NULL, SUDO},
        {"target-timeout", required_argument, NULL, TIMEOUT},
        {"quiet", no_argument, NULL, 'q'},
        {0},
    };
    static struct record_options options;
    struct remote_job job = {&options.remote, "fetch", DEFAULT_TRACE, .say = cli_say};
    for (int option; (option = cli_option(argc, argv, "o:q", known)) != -1;) {
        if (option == 'o')
            job.output = optarg;
        else if (option == PART)
            job.part = optarg;
        else if (option == SWTRACE)
            record_set_target_swtrace(&options, optarg);
        else if (option == SUDO)
            options.remote.sudo = true;
        else if (option == TIMEOUT)
            record_set_target_timeout(&options, optarg);
        else
            job.quiet = true;
    }
    if (argc - optind != 2)
        cli_usage("name the target and its folder, as the broken recording's message does");
    if (!strcmp(job.output, "-") && isatty(STDOUT_FILENO))
        cli_usage("a trace is not text; redirect standard output, or name a file with -o");
    record_set_target(&options, argv[optind]);
    options.remote.folder = argv[optind + 1];
    return remote_run(&job);
}

const struct command command_fetch = {"fetch", run,
                                      "fetch what a broken connection left on a target", usage};
