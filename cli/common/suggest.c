/* Commands for the user to copy. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/common/cli.h"
#include "loader/files/path.h"
#include "nrm2/format.h"
#include "nrm2/nrm2.h"

/* A suggestion must not delay the end of a long recording, so it goes by the trace's start. */
#define MOST_HOOKS_EXAMINED 1000000

/* What a trace contains, as far as that decides which command reads it best. */
enum content {
    HAS_SPANS = 1,
    HAS_FUNCTIONS = 2,
    HAS_SCHEDULING = 4,
    HAS_TICKS = 8,
    HAS_OTHER_EVENTS = 16,
};

#define ENOUGH_TO_EXPLAIN (HAS_SPANS | HAS_SCHEDULING)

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

static unsigned content_of_hook(const struct nrm2_hook *hook)
{
    switch (hook->major) {
    case NRM2_MAJOR_MARK: {
        uint32_t kind = nrm2_mark_kind(hook->minor);
        bool is_span = kind == NRM2_MARK_SPAN || kind == NRM2_MARK_BEGIN || kind == NRM2_MARK_ASYNC;
        return is_span ? HAS_SPANS : HAS_OTHER_EVENTS;
    }
    case NRM2_MAJOR_PTHREAD:
    case NRM2_MAJOR_PROBE:
        return HAS_SPANS;
    case NRM2_MAJOR_FUNCTION:
        return HAS_FUNCTIONS;
    case NRM2_MAJOR_SCHED:
        return HAS_SCHEDULING;
    case NRM2_MAJOR_TPROF:
        return HAS_TICKS;
    case NRM2_MAJOR_FACT:
    case NRM2_MAJOR_MTE:
        return 0;
    default:
        return HAS_OTHER_EVENTS;
    }
}

/* Returns 0 for a trace that cannot be read back, such as one that went into a FIFO. */
static unsigned content_of_trace(const char *path)
{
    struct stat file;
    if (stat(path, &file) || !S_ISREG(file.st_mode))
        return 0;
    SCOPED_FD fd = path_open(cli_invoker(), path, O_RDONLY | O_NONBLOCK);
    struct nrm2_trace *trace = fd < 0 ? NULL : nrm2_open_fd(fd, 0, NULL);
    if (!trace)
        return 0;
    unsigned content = 0;
    const struct nrm2_hook *hook;
    for (int count = 0; count < MOST_HOOKS_EXAMINED && (hook = nrm2_next(trace)); count++) {
        content |= content_of_hook(hook);
        if ((content & ENOUGH_TO_EXPLAIN) == ENOUGH_TO_EXPLAIN)
            break;
    }
    nrm2_close(trace);
    return content;
}

struct suggestion {
    const char *command, *others;
};

static struct suggestion suggestion_for(unsigned content)
{
    if ((content & ENOUGH_TO_EXPLAIN) == ENOUGH_TO_EXPLAIN)
        return (struct suggestion){"explain", "view, stats"};
    if (content & (HAS_SPANS | HAS_FUNCTIONS))
        return (struct suggestion){"stats", "calls, view"};
    /* A default recording of a program without markers has scheduling beside its ticks. */
    if ((content & ~HAS_SCHEDULING) == HAS_TICKS)
        return (struct suggestion){"tprof",
                                   content & HAS_SCHEDULING ? "explain, waits, view" : "view"};
    return (struct suggestion){"dump", "stats, view"};
}

void cli_suggest(const char *path)
{
    struct suggestion suggestion = suggestion_for(content_of_trace(path));
    fprintf(stderr, "swtrace: next, try: swtrace %s", suggestion.command);
    if (strcmp(path, DEFAULT_TRACE) != 0)
        cli_print_word(path);
    fprintf(stderr, "   # or %s\n", suggestion.others);
}
