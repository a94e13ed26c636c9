/* Finds the command, and gives it its messages and option parsing. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "post/escape.h"

#define MESSAGE_MAX 2048

static const struct command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "cli/commands.def"
    NULL,
};

static const struct command *running;

/* A message may quote a file or a trace. Backslashes stay, since a part may be escaped already. */
static void say(const char *format, va_list arguments)
{
    static char message[4 * PATH_MAX];
    static struct output out;
    vsnprintf(message, sizeof message, format, arguments);
    output_open(&out, STDERR_FILENO);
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

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

int cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    return STATUS_FAILED;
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
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    cli_say("%s%s%.0u: %s", escape_string(shown[0], MESSAGE_MAX, file), line ? ":" : "", line,
            escape_string(shown[1], MESSAGE_MAX, message));
    exit(STATUS_USAGE);
}

void (*cli_usage_locator)(const char *message);

void cli_usage(const char *format, ...)
{
    va_list arguments;
    if (cli_usage_locator) {
        char message[MESSAGE_MAX];
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        cli_usage_locator(message);
    }
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try 'swtrace %s%s--help'.\n", running ? running->name : "",
            running ? " " : "");
    exit(STATUS_USAGE);
}

int cli_option(int argc, char **argv, const char *letters, const struct option *options)
{
    /* A colon after the optional + makes getopt silent, and tells a missing value apart. */
    char spec[128];
    bool stop = letters && *letters == '+';
    snprintf(spec, sizeof spec, "%s:%s", stop ? "+" : "", letters ? letters + stop : "");
    int option = (letters ? getopt_long : getopt_long_only)(argc, argv, spec, options, NULL);
    if (option == ':')
        cli_usage("%s needs a value", argv[optind - 1]);
    if (option != '?')
        return option;
    const char *word = argv[optind - 1];
    if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
        printf("Usage: %s", running->usage);
        exit(STATUS_OK);
    }
    if (letters && optopt && strncmp(word, "--", 2) != 0)
        cli_usage("unknown option -%c", optopt);
    cli_usage("unknown option %s", word);
}

const char *cli_operand(int argc, char **argv, const char *fallback)
{
    if (argc - optind > 1)
        cli_usage("unexpected argument '%s'", argv[optind + 1]);
    return optind < argc ? argv[optind] : fallback;
}

static const struct command *find(const char *name)
{
    for (const struct command *const *command = commands; *command; command++) {
        if (!strcmp((*command)->name, name))
            return *command;
    }
    return NULL;
}

static void overview(FILE *out)
{
    fputs("Usage: swtrace COMMAND [OPTIONS]\n\n", out);
    for (const struct command *const *command = commands; *command; command++) {
        if ((*command)->summary)
            fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    }
    fputs("\n'swtrace COMMAND --help' and swtrace(1) tell more.\n", out);
}

static int dispatch(int argc, char **argv)
{
    /* `post` and `run.tprof` are links to this program. */
    running = find(program_invocation_short_name);
    if (running)
        return running->run(argc, argv);
    if (argc < 2) {
        overview(stderr);
        return STATUS_USAGE;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("swtrace " SWTRACE_VERSION);
        return STATUS_OK;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        const struct command *topic = argc > 2 ? find(argv[2]) : NULL;
        if (topic)
            printf("Usage: %s", topic->usage);
        else
            overview(stdout);
        return STATUS_OK;
    }
    running = find(argv[1]);
    if (!running)
        cli_usage("unknown command '%s'", argv[1]);
    return running->run(argc - 1, argv + 1);
}

/* Or a trace could get a closed stream's number, and with it the messages. They still fail. */
static void hold_standard_streams(void)
{
    int fd;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    hold_standard_streams();
    int status = dispatch(argc, argv);
    if (fflush(stdout) || ferror(stdout))
        return cli_fail("cannot write to standard output: %s", strerror(errno));
    return status;
}
