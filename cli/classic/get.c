#include <string.h>
#include <unistd.h>

#include "cli/classic/facility.h"

static int run(int argc, char **argv)
{
    const char *name = facility_options(argc, argv), *path = cli_operand(argc, argv, DEFAULT_TRACE);
    if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
        cli_usage("a trace is not text; redirect standard output, or name a file");
    struct facility *facility = facility_need(name);
    struct facility_status status;
    int result = facility_save(facility, path);
    if (!result && !(result = facility_status(facility, &status))) {
        warn_of_status(&status);
        cli_say("saved %s to %s", describe_file((char[64]){0}, &status.file),
                saved_name(facility_saved_file(facility), path));
    }
    return facility_done(facility, result);
}

const struct command command_get = {
    "get", run, "save the facility's hooks to a file",
    "swtrace get [FILE]\n\n"
    "Writes what the buffers hold to FILE (swtrace.nrm2), also while tracing. In cont mode it\n"
    "completes the file so far and moves it to FILE.\n\n" FACILITY_USAGE};
