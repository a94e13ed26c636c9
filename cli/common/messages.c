/* The messages of every command, and the option parsing that reports wrong usage. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/common/cli.h"
#include "cli/config/blame.h"
#include "post/text/escape.h"

#define MESSAGE_MAX 2048

const struct command *cli_running;

/* A message may quote a file or a trace. Backslashes stay, since a part may be escaped already. */
void cli_say(const char *format, ...)
{
    static char message[4 * PATH_MAX];
    static struct output out;
    FORMAT_ARGUMENTS(message, sizeof message, format);
    output_open(&out, fileno(stderr));
    output_words(&out, "swtrace: ");
    for (const char *at = message; *at;) {
        size_t length = strcspn(at, "\\");
        escape_text(&out, at, length, ESCAPE_PLAIN);
        at += length;
        if (*at)
            output_char(&out, *at++);
    }
    output_char(&out, '\n');
    output_flush(&out);
}

void cli_warn(const char *sentence)
{
    cli_say("warning: %s", sentence);
}

int cli_finish(int status)
{
    bool failed = fflush(stdout) || ferror(stdout);
    /* A network file system may report a failed write only when a descriptor is closed. */
    int copy = failed ? -1 : dup(STDOUT_FILENO);
    if (failed || (copy >= 0 && close(copy) && errno != EINTR))
        return cli_fail("cannot write to standard output: %s", strerror(errno));
    return status;
}

void *cli_need(void *memory)
{
    if (!memory)
        exit(cli_fail("out of memory"));
    return memory;
}

void cli_wrong_file(const char *file, unsigned line, const char *format, ...)
{
    char message[MESSAGE_MAX], shown[2][MESSAGE_MAX];
    FORMAT_ARGUMENTS(message, sizeof message, format);
    cli_say("%s%s%.0u: %s", escape_string(shown[0], MESSAGE_MAX, file), line ? ":" : "", line,
            escape_string(shown[1], MESSAGE_MAX, message));
    exit(STATUS_USAGE);
}

void cli_usage(const char *format, ...)
{
    char message[4 * PATH_MAX];
    FORMAT_ARGUMENTS(message, sizeof message, format);
    configuration_exit_if_to_blame(message);
    cli_say("%s", message);
    fprintf(stderr, "Try 'swtrace %s%s--help'.\n", cli_running ? cli_running->name : "",
            cli_running ? " " : "");
    exit(STATUS_USAGE);
}

int cli_option(int argc, char **argv, const char *shorts, const struct option *options)
{
    /* A colon after the optional + makes getopt silent, and tells a missing value apart. */
    char spec[128];
    bool stop = shorts && *shorts == '+';
    snprintf(spec, sizeof spec, "%s:%s", stop ? "+" : "", shorts ? shorts + stop : "");
    int option = (shorts ? getopt_long : getopt_long_only)(argc, argv, spec, options, NULL);
    if (option == ':')
        cli_usage("%s needs a value", argv[optind - 1]);
    if (option != '?')
        return option;
    const char *word = argv[optind - 1];
    if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
        printf("Usage: %s", cli_running->usage);
        exit(cli_finish(STATUS_OK));
    }
    if (shorts && optopt && strncmp(word, "--", 2) != 0)
        cli_usage("unknown option -%c", optopt);
    cli_usage("unknown option %s", word);
}

const char *cli_operand(int argc, char **argv, const char *fallback)
{
    if (argc - optind > 1)
        cli_usage("unexpected argument '%s'", argv[optind + 1]);
    return optind < argc ? argv[optind] : fallback;
}
