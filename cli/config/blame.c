#include "cli/config/blame.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "cli/common/cli.h"

static const struct configuration *loaded;
static const struct setting *blamed;

/* The length of the option's name, long or short, if the text starts with it. */
static size_t name_length(const char *text, const struct record_option *option)
{
    size_t length = strlen(option->name);
    if (!strncmp(text, "--", 2) && !strncmp(text + 2, option->name, length))
        length += 2;
    else if (option->short_name && text[0] == '-' && text[1] == option->short_name)
        length = 2;
    else
        return 0;
    return isalnum((unsigned char)text[length]) || text[length] == '-' ? 0 : length;
}

/* How much of the value the message quotes. A glob's module may have become another path. */
static size_t quoted(const char *message, const struct setting *setting)
{
    for (const char *part = setting->value; part; part = *part ? strchr(part + 1, ':') : NULL) {
        char word[PATH_MAX];
        if (snprintf(word, sizeof word, "%s'", part) > 0 && strstr(message, word))
            return strlen(word);
    }
    return 0;
}

/* The first of the file's options that the message names; of its values, the one that it quotes. */
static const struct setting *mentioned(const char *message)
{
    const struct setting *found = NULL;
    for (const char *at = message; !found && (at = strchr(at, '-')); at++) {
        for (size_t i = 0; (at == message || at[-1] == ' ') && i < loaded->count; i++) {
            const struct setting *setting = &loaded->settings[i];
            if (setting->line && setting->on && name_length(at, setting->option) &&
                (!found || quoted(message, setting) > quoted(message, found)))
                found = setting;
        }
    }
    return found;
}

void configuration_exit_if_to_blame(const char *message)
{
    const struct setting *setting = loaded ? blamed ?: mentioned(message) : NULL;
    if (!setting || !setting->line)
        return;
    size_t name = name_length(message, setting->option);
    cli_wrong_file(loaded->origin, setting->line, "%s%s", name ? setting->option->name : "",
                   message + name);
}

int configuration_fail(const char *message)
{
    const struct setting *setting = loaded ? mentioned(message) : NULL;
    if (!setting)
        return cli_fail("%s", message);
    size_t name = name_length(message, setting->option);
    return cli_fail("%s:%u: %s%s", loaded->origin, setting->line, name ? setting->option->name : "",
                    message + name);
}

void configuration_take_blame(const struct configuration *configuration)
{
    loaded = configuration;
}

void configuration_blame(const struct setting *setting)
{
    blamed = setting;
}
