/* Lists, shows and checks log configurations. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/classic/facility.h"
#include "cli/config/files.h"
#include "cli/reading/reading.h"
#include "cli/record/options.h"
#include "post/text/escape.h"

#define DESCRIPTION_SHOWN 512

/* A configuration by its name or path, or one from the list. */
struct choice {
    const char *name;
    const struct stored_configuration *stored;
};

static const struct configuration *load_checked(struct choice choice)
{
    static struct configuration configuration = {.table = record_table};
    config_need(choice.stored ? store_load_entry(&configuration, choice.stored)
                              : store_load(config_store(), &configuration, choice.name));
    record_check(&configuration);
    return &configuration;
}

/* In a process of its own, since loading exits at the first error and the others still count. */
static bool is_valid(struct choice choice, char description[DESCRIPTION_SHOWN])
{
    int ends[2], status;
    fflush(stdout);
    pid_t child = pipe(ends) ? -1 : fork();
    if (child < 0)
        exit(cli_fail("cannot check a configuration: %s", strerror(errno)));
    if (!child) {
        const char *text = load_checked(choice)->description;
        _exit(text && write(ends[1], text, strnlen(text, DESCRIPTION_SHOWN - 1)) < 0);
    }
    close(ends[1]);
    ssize_t size = read(ends[0], description, DESCRIPTION_SHOWN - 1);
    description[size > 0 ? size : 0] = 0;
    close(ends[0]);
    return waitpid(child, &status, 0) == child && !status;
}

static int list(enum row_format format)
{
    static const struct column text[] = {{"name", -16}, {"place", -16}, {"description", 0}, {0}};
    static const struct column data[] = {{"name", 0}, {"place", 0},  {"description", 0},
                                         {"path", 0}, {"hidden", 0}, {"valid", 0},
                                         {0}};
    static struct output out;
    struct rows rows;
    struct store *store = config_store();
    output_open(&out, STDOUT_FILENO);
    rows_open(&rows, &out, format, format == FORMAT_TEXT ? text : data);
    config_need(store_list(store));
    for (size_t i = 0; i < store->count; i++) {
        const struct stored_configuration *entry = &store->entries[i];
        char description[DESCRIPTION_SHOWN], source[32];
        bool valid = is_valid((struct choice){.stored = entry}, description);
        snprintf(source, sizeof source, "%s%s", entry->source,
                 entry->hidden && format == FORMAT_TEXT ? ", hidden" : "");
        row_string(&rows, entry->name);
        row_string(&rows, source);
        row_string(&rows, valid || format != FORMAT_TEXT ? description : "(has an error)");
        if (format != FORMAT_TEXT) {
            row_optional(&rows, *entry->path ? entry->path : NULL);
            row_bool(&rows, entry->hidden);
            row_bool(&rows, valid);
        }
        row_end(&rows);
    }
    int error = output_flush(&out);
    return error && error != EPIPE
               ? cli_fail("cannot write to standard output: %s", strerror(error))
               : STATUS_OK;
}

/* The values stay unchecked: a trace's may name groups and files of another machine. */
static int show(const char *name)
{
    static struct configuration configuration = {.table = record_table};
    config_need(store_load(config_store(), &configuration, name));
    char *text = cli_need(configuration_text(&configuration));
    fputs(text, stdout);
    free(text);
    return STATUS_OK;
}

static int check_one(struct choice choice)
{
    if (!is_valid(choice, (char[DESCRIPTION_SHOWN]){0}))
        return STATUS_FAILED;
    printf("%s: ok\n", escape_string((char[PATH_MAX]){0}, PATH_MAX, choice.name));
    return STATUS_OK;
}

static int check(char **names)
{
    int status = STATUS_OK;
    struct store *store = config_store();
    config_need(*names || store_list(store));
    for (size_t i = 0; i < store->count; i++) {
        const struct stored_configuration *entry = &store->entries[i];
        status |= check_one((struct choice){*entry->path ? entry->path : entry->name, entry});
    }
    for (; *names; names++)
        status |= check_one((struct choice){.name = *names});
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {FORMAT_OPTION, {0}};
    const char *format = NULL;
    while (cli_option(argc, argv, "", options) != -1)
        format = optarg;
    const char *action = optind < argc ? argv[optind++] : "list";
    if (!strcmp(action, "list")) {
        no_operands(argc, argv);
        return list(reading_format(format));
    }
    if (format)
        cli_usage("--format is for 'swtrace config list'");
    if (!strcmp(action, "check"))
        return check(argv + optind);
    if (strcmp(action, "show") != 0)
        cli_usage("config takes list, show or check, not '%s'", action);
    const char *name = cli_operand(argc, argv, NULL);
    if (!name)
        cli_usage("say what to show: a configuration's name, its file, or a trace");
    return show(name);
}

const struct command command_config = {
    "config", run, "list, show and check log configurations",
    "swtrace config [list] [--format FORMAT]\n"
    "       swtrace config show NAME|FILE|TRACE\n"
    "       swtrace config check [NAME|FILE...]\n\n"
    "A NAME is looked up in the project's .swtrace/, then in ~/.config/swtrace/, then among the\n"
    "shipped ones. 'swtrace record --save-config NAME' writes one, and --config NAME uses "
    "it.\n\n" FORMAT_USAGE};
