/* Finds the command and runs it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/common/cli.h"
#include "cli/record/child.h"

static const struct command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "cli/commands.def"
#undef COMMAND
    NULL,
};

static const struct command *find(const char *name)
{
    for (const struct command *const *command = commands; *command; command++) {
        if (!strcmp((*command)->name, name))
            return *command;
    }
    return NULL;
}

/* A command without a summary exists only to say that it is not offered. */
static void print_summary(FILE *out, const struct command *command)
{
    if (command->summary)
        fprintf(out, "  %-9s %s\n", command->name, command->summary);
}

/* The completion takes each line that starts with two spaces for a command. */
static void overview(FILE *out)
{
    fputs("Usage: swtrace COMMAND [OPTIONS]\n", out);
#define GROUP(heading) fputs("\n" heading ":\n", out);
#define COMMAND(name) print_summary(out, &command_##name);
#include "cli/commands.def"
#undef COMMAND
    fputs("\nTo start: sudo swtrace record -- COMMAND\n"
          "'swtrace COMMAND --help' and swtrace(1) tell more.\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    /* `post` and `run.tprof` are links to this program. */
    cli_running = find(program_invocation_short_name);
    if (cli_running)
        return cli_running->run(argc, argv);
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
    cli_running = find(argv[1]);
    if (!cli_running)
        cli_usage("unknown command '%s'", argv[1]);
    return cli_running->run(argc - 1, argv + 1);
}

/*
 * Keeps a trace from getting a closed standard stream's number, and so the messages. Reading or
 * writing such a stream still fails.
 */
static void hold_standard_streams(void)
{
    int fd;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close_if_open(fd);
}

static void do_nothing(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    hold_standard_streams();
    /* A recorder needs several for each CPU, and one for each probe. */
    descriptors_raise_limit();
    /* A file size limit is to fail a write, not kill. Unlike ignoring, a handler ends at exec. */
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
    return cli_finish(dispatch(argc, argv));
}
