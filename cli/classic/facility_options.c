/* The options of the commands that control a facility. Each exits on wrong usage. */
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/classic/facility.h"
#include "loader/facility/scope.h"

const char *facility_options(int argc, char **argv)
{
    static const struct option options[] = {FACILITY_OPTION, {0}};
    const char *name = facility_default_name();
    while (cli_option(argc, argv, "", options) != -1)
        name = optarg;
    return name;
}

void no_operands(int argc, char **argv)
{
    if (optind < argc)
        cli_usage("unexpected argument '%s'", argv[optind]);
}

uint64_t classic_size(const char *what, const char *text, const char *unit)
{
    char sized[64];
    bool bare = *text && !text[strspn(text, "0123456789. ")];
    snprintf(sized, sizeof sized, "%s%s", text, bare ? unit : "");
    uint64_t size = cli_size(what, sized);
    if (!size)
        cli_usage("%s takes a size above 0", what);
    return size;
}

enum nrm2_mode parse_mode(const char *text)
{
    return cli_choice("-t", text, "norm, wrap or cont");
}

gid_t parse_group(const char *text)
{
    const struct group *group = getgrnam(text);
    if (!group && strspn(text, "0123456789") < strlen(text))
        cli_usage("there is no group '%s'", text);
    return group ? group->gr_gid : cli_number("--group", text, 0, INT32_MAX);
}

void parse_pids(struct facility_settings *settings, const char *what, const char *text)
{
    char *copy = cli_need(strdup(text)), *list = copy;
    const char *word = cli_next_word(&list);
    do {
        if (!scope_add_root(settings, (pid_t)cli_number(what, word ?: text, 1, INT32_MAX)))
            cli_usage("%s takes at most %d processes; name a parent of theirs, or record the whole "
                      "machine",
                      what, FACILITY_MORE_PIDS + 1);
    } while ((word = cli_next_word(&list)));
    free(copy);
}

void own_as_invoker(struct facility_settings *settings)
{
    settings->invoker = *cli_invoker();
    if (settings->invoker.user) {
        settings->owner = settings->invoker.user;
        settings->owner_group = settings->invoker.group;
    }
}

int parse_counter(const char *name)
{
    int number = counter_find(name);
    if (number < 0)
        cli_usage("%s", loader_error());
    return number;
}
