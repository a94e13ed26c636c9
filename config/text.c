/* What the sections and keys of a configuration mean, in both directions. */
#include <stdlib.h>
#include <string.h>

#include "config/configuration.h"
#include "config/ini.h"
#include "nrm2/nearest.h"

#define OWN "swtrace"
#define EVENTS "events"
#define EVENT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_/-"
#define EVENT_NAME_MAX 100
#define WRONG(...) config_wrong_file(configuration->origin, entry->line, __VA_ARGS__)

static const char *const sections[] = {OWN, "record", EVENTS, "symbols", NULL};

static const char *configuration_section(const struct record_option *option)
{
    return !strcmp(option->name, "events") ? EVENTS
           : option->traits & SYMBOLS      ? "symbols"
                                           : "record";
}

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

static bool is_yes(const char *word)
{
    return is_one_of(word, (const char *[]){"yes", "true", "on", "1", NULL});
}

static bool is_no(const char *word)
{
    return is_one_of(word, (const char *[]){"no", "false", "off", "0", NULL});
}

/* A flag's key is its name without "no-", so that a file says `stacks = no`. */
static const char *key_of(const struct record_option *option)
{
    return !option->argument && !strncmp(option->name, "no-", 3) ? option->name + 3 : option->name;
}

/* Keys are unique across sections, so keys before any heading are not ambiguous. */
static bool is_in(const struct ini *entry, const char *section)
{
    return !*entry->section || !strcmp(entry->section, section);
}

/* Before all else, since a later version may have keys and syntax that this release lacks. */
static bool check_version(const struct configuration *configuration, const struct ini *entry)
{
    if (!is_in(entry, OWN) || strcmp(entry->key, "version") != 0)
        return true;
    unsigned long long version = strtoull(entry->value, NULL, 10);
    if (!version || entry->value[strspn(entry->value, "0123456789")])
        return WRONG("version takes the number of the format, such as %d, not '%s'",
                     CONFIGURATION_VERSION, entry->value);
    if (version > CONFIGURATION_VERSION)
        return WRONG("this configuration has version %s, and swtrace " SWTRACE_VERSION
                     " reads up to version %d; use a newer swtrace",
                     entry->value, CONFIGURATION_VERSION);
    return true;
}

/* Checks only the form, which saving needs. Whether an event exists depends on the machine. */
static bool check_events(const struct configuration *configuration, const struct ini *entry,
                         const char *value)
{
    char *list = strdupa(value);
    const char *word = strtok_r(list, LIST_SEPARATORS, &list);
    do {
        size_t length = word ? strspn(word, EVENT_CHARACTERS) : 0;
        if (!length || length > EVENT_NAME_MAX || *word == '-' ||
            (word[length] &&
             !is_one_of(word + length, (const char *[]){":off", ":fast", ":wide", NULL})))
            return WRONG(
                "'%s' is no event; those are written CLASS[/EVENT][:off|fast|wide], and 'swtrace "
                "list' shows them",
                word ?: value);
    } while ((word = strtok_r(list, LIST_SEPARATORS, &list)));
    return true;
}

static bool add(struct configuration *configuration, const struct ini *entry,
                struct setting setting)
{
    if (setting.value && !strcmp(setting.option->name, "events") &&
        !check_events(configuration, entry, setting.value))
        return false;
    setting.line = entry->line;
    const struct setting *rival = configuration_rival(configuration, &setting);
    if (rival &&
        (rival->on != setting.on || (setting.value && strcmp(rival->value, setting.value) != 0)))
        return WRONG("%s has another value in line %u; keep one of the two", entry->key,
                     rival->line);
    if (!configuration_add(configuration, setting))
        return false;
    return configuration->count <= CONFIGURATION_SETTINGS_MAX ||
           WRONG("a configuration can have at most %d settings", CONFIGURATION_SETTINGS_MAX);
}

static bool take_event(struct configuration *configuration, struct ini *entry)
{
    if (!*entry->key || strchr(entry->key, ','))
        return WRONG("each line of [" EVENTS "] names one class or event, as in sched = wide");
    const char *mode = is_yes(entry->value)                ? ""
                       : is_no(entry->value)               ? ":off"
                       : !strcasecmp(entry->value, "fast") ? ":fast"
                       : !strcasecmp(entry->value, "wide") ? ":wide"
                                                           : NULL;
    if (!mode && option_named(configuration->table, entry->key))
        return WRONG("%s belongs under [%s]", entry->key,
                     strcmp(entry->key, "events")
                         ? configuration_section(option_named(configuration->table, entry->key))
                         : "record");
    if (!mode)
        return WRONG("%s takes on, off, fast or wide, not '%s'", entry->key, entry->value);
    char word[INI_LINE_MAX + 8];
    snprintf(word, sizeof word, "%s%s", entry->key, mode);
    return add(configuration, entry,
               (struct setting){.option = option_named(configuration->table, "events"),
                                .value = word,
                                .on = true});
}

static bool refuse_key(const struct configuration *configuration, const struct ini *entry)
{
    if (is_one_of(entry->key, (const char *[]){"command", "cmd", "exec", "run", "program", NULL}))
        return WRONG(
            "a configuration cannot name a command to run; put it after -- on the command line");
    if (is_one_of(entry->key, (const char *[]){"version", "description", NULL}))
        return WRONG("%s belongs under [" OWN "]", entry->key);
    if (is_one_of(entry->value, (const char *[]){"fast", "wide", NULL}))
        return WRONG("unknown key '%s'; classes and events belong under [" EVENTS "]", entry->key);
    struct nearest nearest = {.wrong = entry->key};
    nearest_offer(&nearest, "version");
    nearest_offer(&nearest, "description");
    for (const struct record_option *option = configuration->table; option->name; option++) {
        if (!(option->traits & COMMAND_LINE_ONLY))
            nearest_offer(&nearest, key_of(option));
    }
    return WRONG("unknown key '%s'; the nearest that swtrace " SWTRACE_VERSION " has are %s",
                 entry->key, nearest_names(&nearest));
}

static bool take_option(struct configuration *configuration, struct ini *entry)
{
    for (char *at = entry->key; (at = strchr(at, '_'));)
        *at = '-';
    const struct record_option *option = option_named(configuration->table, entry->key);
    if (!option)
        return refuse_key(configuration, entry);
    if (option->traits & COMMAND_LINE_ONLY)
        return WRONG("a configuration cannot hold %s; give --%s on the command line", entry->key,
                     entry->key);
    /* `events` is also an option like the others, and then takes a list. */
    const char *section = option->traits & SYMBOLS ? "symbols" : "record";
    if (!is_in(entry, section))
        return WRONG("%s belongs under [%s]", entry->key, section);
    if (option->argument && !*entry->value)
        return WRONG("%s needs a value; one that starts with # or ; needs quotes", entry->key);
    if (!option->argument && !is_yes(entry->value) && !is_no(entry->value))
        return WRONG("%s takes yes or no, not '%s'", entry->key, entry->value);
    bool opposite = strcmp(entry->key, option->name) != 0;
    return add(configuration, entry,
               (struct setting){.option = option,
                                .value = option->argument ? entry->value : NULL,
                                .on = option->argument || is_yes(entry->value) != opposite});
}

static bool take(struct configuration *configuration, struct ini *entry)
{
    if (*entry->section && !is_one_of(entry->section, sections))
        return WRONG("this stands under the unknown heading [%s]; the headings are [" OWN
                     "], [record], [" EVENTS "] and [symbols]",
                     entry->section);
    if (!strcmp(entry->section, EVENTS))
        return take_event(configuration, entry);
    if (is_in(entry, OWN) && !strcmp(entry->key, "description")) {
        free(configuration->description);
        return (configuration->description = strdup(entry->value)) || config_out_of_memory();
    }
    return (is_in(entry, OWN) && !strcmp(entry->key, "version")) ||
           take_option(configuration, entry);
}

bool configuration_parse(struct configuration *configuration, const char *text, size_t size)
{
    struct ini ini = {.at = text, .end = text + size};
    while (ini_next(&ini)) {
        if (!check_version(configuration, &ini))
            return false;
    }
    for (ini = (struct ini){.at = text, .end = text + size}; ini_next(&ini);) {
        if (!take(configuration, &ini))
            return false;
    }
    return !ini.problem || config_wrong_file(configuration->origin, ini.line, "%s", ini.problem);
}

static void write_setting(FILE *out, const struct setting *setting)
{
    const char *key = key_of(setting->option);
    if (!setting->value) {
        ini_write(out, key, setting->on == (key == setting->option->name) ? "yes" : "no");
    } else if (!strcmp(key, "events")) {
        size_t length = strcspn(setting->value, ":");
        const char *name = strndupa(setting->value, length);
        ini_write(out, name, setting->value[length] ? setting->value + length + 1 : "on");
    } else {
        ini_write(out, key, setting->value);
    }
}

/* In the table's order, so that equal settings give equal files. */
static void write_section(FILE *out, const struct configuration *configuration, const char *section)
{
    bool headed = false;
    for (const struct record_option *option = configuration->table; option->name; option++) {
        if (option->traits & COMMAND_LINE_ONLY ||
            strcmp(configuration_section(option), section) != 0)
            continue;
        for (size_t i = 0; i < configuration->count; i++) {
            if (configuration->settings[i].option != option)
                continue;
            if (!headed)
                fprintf(out, "\n[%s]\n", section);
            headed = true;
            write_setting(out, &configuration->settings[i]);
        }
    }
}

char *configuration_text(const struct configuration *configuration)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) {
        config_out_of_memory();
        return NULL;
    }
    fprintf(out, "[" OWN "]\nversion = %d\n", CONFIGURATION_VERSION);
    if (configuration->description)
        ini_write(out, "description", configuration->description);
    for (const char *const *section = sections; *section; section++)
        write_section(out, configuration, *section);
    if (!fclose(out) && text)
        return text;
    free(text);
    config_out_of_memory();
    return NULL;
}
