#include "cli/config/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/classic/facility.h"

void config_need(bool succeeded)
{
    if (succeeded)
        return;
    if (config_error.fault == CONFIG_WRONG_FILE)
        cli_wrong_file(config_error.file, config_error.line, "%s", config_error.text);
    if (config_error.fault == CONFIG_WRONG_REQUEST)
        cli_usage("%s", config_error.text);
    exit(cli_fail("%s", config_error.text));
}

struct store *config_store(void)
{
    static struct store store = {.warn = cli_warn};
    cli_invoker(); /* the store relies on sudo's variables */
    return &store;
}

const char *configuration_save(const struct configuration *configuration, const char *name)
{
    static struct outfile file;
    if (!*name)
        cli_usage("--save-config needs a name or a path");
    char *text = cli_need(configuration_text(configuration));
    if (strlen(text) > CONFIGURATION_MAX)
        cli_usage("a configuration can have at most %d KB", CONFIGURATION_MAX >> 10);
    /* What would not load again is not saved. */
    struct configuration again = {configuration->table, .origin = "the new configuration"};
    config_need(configuration_parse(&again, text, strlen(text)));
    configuration_free(&again);

    const char *path = NULL;
    if (strcmp(name, "-") != 0) {
        config_need((path = store_save(config_store(), text, name, &file)));
        path = saved_name(&file, path);
    } else {
        fputs(text, stdout);
        fflush(stdout);
    }
    free(text);
    return path;
}
