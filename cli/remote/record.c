#include "cli/remote/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(readability-non-const-parameter): the table's type */
void record_set_target(struct record_options *options, char *value)
{
    remote_set_target(&options->remote, value);
}

void record_set_collect(struct record_options *options, char *value)
{
    remote_set_collect(&options->remote, value);
}

void record_set_target_dir(struct record_options *options, char *value)
{
    if (!*value)
        cli_usage("--target-dir takes a folder on the target");
    options->remote.folder = value;
}

void record_set_target_swtrace(struct record_options *options, char *value)
{
    remote_set_swtrace(&options->remote, value);
}

void record_set_target_sudo(struct record_options *options, char *value)
{
    (void)value;
    options->remote.sudo = true;
}

void record_set_target_timeout(struct record_options *options, char *value)
{
    remote_set_timeout(&options->remote, value);
}
/* NOLINTEND(readability-non-const-parameter) */

static bool is_given(const char *name)
{
    const struct record_setting *setting = record_effective_settings();
    while (setting && setting->name && strcmp(setting->name, name) != 0)
        setting++;
    return setting && setting->name;
}

bool remote_takes(const struct record_option *row)
{
    return !(row->traits & STAYS_LOCAL) && is_given("target");
}

void remote_check(const struct record_options *options)
{
    const struct remote_options *remote = &options->remote;
    if (!remote->url &&
        (remote->collect || remote->swtrace || remote->folder || remote->timeout || remote->sudo))
        cli_usage("--collect and the --target-* options need --target");
    if (!remote->url || !is_given("trigger"))
        return;
    if (remote->collect && !strcmp(remote->collect, "stream"))
        cli_usage(
            "a stream is one trace, and --trigger makes several; use --collect file or memory");
    if (!strcmp(options->settings.output, "-"))
        cli_usage("snapshots are files of their own; name a file with -o");
}

static char **far_arguments(char **command)
{
    const struct record_setting *settings = record_effective_settings();
    size_t room = 2;
    for (const struct record_setting *setting = settings; setting->name; setting++)
        room++;
    for (char **word = command; word && *word; word++)
        room++;
    char **arguments = calloc(room, sizeof *arguments), **next = arguments;
    if (!arguments)
        exit(cli_fail("out of memory"));
    for (const struct record_setting *setting = settings; setting->name; setting++) {
        const struct record_option *row = record_table;
        while (strcmp(row->name, setting->name) != 0)
            row++;
        const char *value = setting->value;
        if (remote_takes(row) &&
            asprintf(next++, "--%s%s%s", row->name, value ? "=" : "", value ? value : "") < 0)
            exit(cli_fail("out of memory"));
    }
    *next++ = "--";
    while (command && *command)
        *next++ = *command++;
    return arguments;
}

int remote_record(const struct record_options *options)
{
    static struct remote_job job;
    job = (struct remote_job){
        .remote = &options->remote,
        .collect = options->remote.collect,
        .output = options->settings.output,
        .arguments = far_arguments(options->command),
        .has_command = options->command != NULL,
        .snapshots = is_given("trigger"),
        .quiet = is_given("quiet"),
    };
    if (!job.collect)
        job.collect = job.snapshots ? "file" : "stream";
    return remote_run(&job);
}
