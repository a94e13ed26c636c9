/* Finds and opens the trace of a reading command, and explains why that failed. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/reading/reading.h"
#include "loader/files/path.h"
#include "nrm2/reader/compressors.h"

const char *reading_operand(int argc, char **argv)
{
    const char *path = cli_operand(argc, argv, NULL);
    struct stat input;
    if (!path && !fstat(STDIN_FILENO, &input) && S_ISFIFO(input.st_mode))
        cli_say("reading " DEFAULT_TRACE ", not the pipe on standard input; name - to read that");
    return path ?: DEFAULT_TRACE;
}

/* `path` is NULL for standard input. */
static void suggest_unpacking(const char *name, const char *path, const char *program)
{
    cli_say("cannot read %s: it is compressed with %s; %s", name, program,
            path ? "unpack it on the way:" : "put this into the pipe:");
    fprintf(stderr, "  %s -dc", program);
    if (path)
        cli_print_word(path);
    bool needs_output =
        !strcmp(cli_running->name, "filter") || !strcmp(cli_running->name, "export");
    fprintf(stderr, " | swtrace %s %s-\n", cli_running->name, needs_output ? "-o OUTPUT " : "");
}

static void explain_failure(const char *name, const char *path, const struct nrm2_damage *why)
{
    if (why->error == ENOENT && !strcmp(name, DEFAULT_TRACE))
        cli_say("cannot read %s: %s; name a trace, or make one with 'swtrace record -- COMMAND'",
                name, why->text);
    else if (why->kind == NRM2_DAMAGE_SYSTEM)
        cli_say("cannot read %s: %s", name, why->text);
    else if (starts_with(why->text, NRM2_COMPRESSED_WITH))
        suggest_unpacking(name, path, why->text + strlen(NRM2_COMPRESSED_WITH));
    else
        cli_say("cannot read %s: offset %" PRIu64 ": %s", name, why->offset, why->text);
}

/* Reading root's own trace is a reason to use sudo. A link must not choose the file, though. */
static int open_trace(const char *path)
{
    static const struct invoker root;
    int fd = path_open(cli_invoker(), path, O_RDONLY);
    if (fd >= 0 || errno != EACCES || !cli_invoker()->user)
        return fd;
    struct location location;
    struct stat file;
    if (!location_find(&location, &root, path, true) && !location.planted &&
        !location_stat(&location, location.name, &file) && S_ISREG(file.st_mode))
        fd = location_open(&location, O_RDONLY | O_NONBLOCK);
    location_close(&location);
    if (fd >= 0 && !fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_nlink == 1)
        return fd;
    close_if_open(fd);
    errno = EACCES;
    return -1;
}

bool reading_open_input(struct reading *reading, const char *path, unsigned flags)
{
    bool piped = !strcmp(path, "-");
    if (piped && isatty(STDIN_FILENO))
        cli_usage("standard input is a terminal; name a trace, or pipe one in");
    reading->name = piped ? "standard input" : path;
    int fd = piped ? STDIN_FILENO : open_trace(path);
    struct nrm2_damage why = {.kind = NRM2_DAMAGE_SYSTEM};
    if (fd < 0 || fstat(fd, &reading->input))
        snprintf(why.text, sizeof why.text, "%s",
                 invoker_strerror(cli_invoker(), why.error = errno));
    else
        reading->trace = nrm2_open_fd(fd, flags, &why);
    if (!piped)
        close_if_open(fd);
    if (!reading->trace)
        explain_failure(reading->name, piped ? NULL : path, &why);
    return reading->trace;
}
