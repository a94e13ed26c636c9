/* The reading commands' options for address translation. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/reading/reading.h"
#include "post/text/escape.h"

static bool is_folder(const char *path)
{
    struct stat status;
    errno = ENOTDIR;
    return !stat(path, &status) && S_ISDIR(status.st_mode);
}

/* A folder's own name may hold a separator. A missing folder may exist on other machines. */
static void add_folders(struct translator_options *options, char *list)
{
    if (!*list)
        cli_usage("--sympath needs a folder");
    const char *separators = is_folder(list) ? "" : ":;,";
    for (char *folder; (folder = strsep(&list, separators));) {
        if (is_folder(folder))
            cli_need_memory(ARRAY_ADD(options->folders, options->folder_count, folder));
        else if (*folder)
            cli_say("warning: --sympath: cannot search %s: %s",
                    escape_string((char[PATH_MAX]){0}, PATH_MAX, folder), strerror(errno));
    }
}

static struct translator_file file_of(const char *what, char *value)
{
    size_t digits = strspn(value, "0123456789");
    if (!digits || value[digits] != ':')
        return (struct translator_file){.path = value};
    value[digits] = 0;
    return (struct translator_file){.path = value + digits + 1,
                                    .pid = cli_number(what, value, 1, UINT32_MAX)};
}

/* The address is hexadecimal, as /proc/PID/maps has it, with or without 0x. */
static void add_pin(struct translator_options *options, char *value)
{
    char *at = strrchr(value, '@'), *end = NULL;
    errno = 0;
    uint64_t address = at ? strtoull(at + 1, &end, 16) : 0;
    if (!at || at == value || errno || end == at + 1 || *end || at[1] == '-')
        cli_usage(
            "--map takes [PID:]FILE@ADDRESS, such as 1234:./libfoo.so@0x7f0000000000, not '%s'",
            value);
    *at = 0;
    struct translator_file pin = file_of("the PID of --map", value);
    pin.address = address;
    cli_need_memory(ARRAY_ADD(options->pins, options->pin_count, pin));
}

void translation_option(struct translator_options *options, int option, char *value)
{
    if (option == OPTION_SYMPATH) {
        add_folders(options, value);
    } else if (option == OPTION_MAP) {
        add_pin(options, value);
    } else if (option == OPTION_MAPS) {
        struct translator_file maps = file_of("the PID of --maps", value);
        cli_need_memory(ARRAY_ADD(options->maps, options->maps_count, maps));
    } else if (option == OPTION_NO_TRANSLATE || option == OPTION_TRANSLATE) {
        options->off = option == OPTION_NO_TRANSLATE;
    }
}
