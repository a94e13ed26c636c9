#include "cli/record_probes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/configuration.h"
#include "loader/globs.h"

/* A module's path is stored as mappings have it: absolute, and without links. */
static void append(char *list, const char *option, const char *text, const char *module_end)
{
    char given[PATH_MAX], path[PATH_MAX] = "";
    snprintf(given, sizeof given, "%.*s", module_end ? (int)(module_end - text) : 0, text);
    if (module_end && strchr(given, '/') && !strpbrk(given, "*?[")) {
        if (realpath(given, path))
            text = module_end;
        else if (*given == '/')
            *path = 0; /* it may exist in a container, or later */
        else
            cli_usage("%s: cannot find %s: %s", option, given, strerror(errno));
    }
    size_t used = strlen(list), room = FACILITY_GLOBS_MAX - used;
    if (strchr(text, '\n') || strchr(path, '\n'))
        cli_usage("%s takes one glob, without line breaks; repeat the option for more", option);
    if ((size_t)snprintf(list + used, room, "%s%s\n", path, text) >= room)
        cli_usage("the globs of %s can have %d characters in all", option, FACILITY_GLOBS_MAX - 1);
}

static void add_function_glob(struct facility_settings *settings, const char *text, bool wanted)
{
    const char *option = wanted ? "--function" : "--no-function", *colon = glob_module_end(text);
    if (!*text || colon == text || (colon && !colon[1]))
        cli_usage("%s takes GLOB or MODULE:GLOB, such as 'draw*' or libz:inflate, not '%s'", option,
                  text);
    append(wanted ? settings->functions : settings->no_functions, option, text, colon);
}

void record_add_function(struct record_options *options, char *text)
{
    add_function_glob(&options->settings, text, true);
}

void record_add_no_function(struct record_options *options, char *text)
{
    add_function_glob(&options->settings, text, false);
}

void record_add_usdt(struct record_options *options, char *text)
{
    const char *first = strchr(text, ':'), *last = strrchr(text, ':');
    append(options->settings.probes, "--usdt", text, first == last ? NULL : first);
}

static void warn(const char *text)
{
    cli_say("warning: %s", text);
}

int probes_status(int result)
{
    return result ? configuration_fail(loader_error()) : STATUS_OK;
}

struct probes *prepare_probes(const struct facility_settings *settings, char **command)
{
    struct probes *probes;
    /* With -p, a command only says how long to record. */
    int result = probes_new(settings, command && !settings->pid ? *command : NULL, warn, &probes);
    if (result == -EINVAL)
        cli_usage("%s", loader_error());
    if (result)
        exit(probes_status(result));
    return probes;
}
