/* Commands for the user to copy. */
#include <stdio.h>
#include <string.h>

#include "cli/common/cli.h"

void cli_print_word(const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@";
    const char *quote = path[strspn(path, plain)] ? "'" : "";
    fprintf(stderr, " %s%s", quote, *path == '-' ? "./" : "");
    for (; *path; path++)
        fprintf(stderr, *path == '\'' ? "'\\''" : "%c", *path);
    fputs(quote, stderr);
}

void cli_suggest(const char *path)
{
    fputs("swtrace: next, try: swtrace dump", stderr);
    if (strcmp(path, DEFAULT_TRACE) != 0)
        cli_print_word(path);
    fputs("   # or stats, calls, tprof, explain, view\n", stderr);
}
