/* enable, disable and maj. */
#include <stdlib.h>
#include <string.h>

#include "cli/classic/facility.h"

#define MOST_WORDS 1024

/* Takes the classic 0 for all, and checks each word. */
static size_t read_words(int argc, char **argv, char **words)
{
    size_t count = 0;
    if (optind == argc)
        words[count++] = "all";
    for (int i = optind; i < argc; i++) {
        for (char *list = argv[i], *word, *end; (word = cli_next_word(&list));) {
            unsigned long code = strtoul(word, &end, strncasecmp(word, "0x", 2) ? 10 : 16);
            if (!*end && !code)
                word = "all";
            if (events_add(&(struct nrm2_majors){0}, &(struct event_modes){0}, word))
                cli_usage("%s", loader_error());
            if (count == MOST_WORDS)
                cli_usage("give at most %d events at a time", MOST_WORDS);
            words[count++] = word;
        }
    }
    return count;
}

static int change(const char *name, char **words, size_t count)
{
    struct facility *facility = facility_need(name);
    int result = facility_set_events(facility, words, count);
    if (!result)
        warn_of_lacking(facility);
    return facility_done(facility, result);
}

static int run_enable(int argc, char **argv)
{
    const char *name = facility_options(argc, argv);
    char *words[MOST_WORDS];
    return change(name, words, read_words(argc, argv, words));
}

static int run_disable(int argc, char **argv)
{
    const char *name = facility_options(argc, argv);
    static char off[MOST_WORDS][64];
    char *words[MOST_WORDS];
    size_t count = read_words(argc, argv, words);
    for (size_t i = 0; i < count; i++) {
        snprintf(off[i], sizeof off[i], "%.*s:off", (int)strcspn(words[i], ":"), words[i]);
        words[i] = off[i];
    }
    return change(name, words, count);
}

int print_majors(FILE *out, const struct nrm2_majors *majors, const char *separator)
{
    int count = 0;
    for (unsigned major = 1; major < NRM2_MAJORS; major++) {
        const char *name = nrm2_major_name(major);
        if (!majors->has[major] || (!name && !nrm2_is_user_major(major)))
            continue;
        fprintf(out, "%s0x%02X", count++ ? separator : "", major);
        unsigned first = major;
        while (!name && nrm2_is_user_major(major + 1) && majors->has[major + 1])
            major++;
        if (name)
            fprintf(out, " %s", name);
        else if (major > first)
            fprintf(out, "-0x%02X", major);
    }
    return count;
}

static int run_maj(int argc, char **argv)
{
    struct facility *facility = facility_need(facility_options(argc, argv));
    no_operands(argc, argv);
    struct facility_status status;
    int result = facility_status(facility, &status);
    if (!result && print_majors(stdout, &status.settings.majors, "\n"))
        putchar('\n');
    else if (!result)
        cli_say("no major code is enabled; 'swtrace enable' takes them");
    return facility_done(facility, result);
}

#define CODES_USAGE                                                                              \
    " [MAJOR...]\n\n"                                                                            \
    "A code is a number (119, 0x77) or a name (sched, tprof; user for all the application's).\n" \
    "None, or 0, means all; 255 means those that the profiler needs. Single events and modes\n"  \
    "are written as for 'record -e', such as syscall/openat:wide; 'swtrace list' shows "         \
    "them.\n\n" FACILITY_USAGE

const struct command command_enable = {
    "enable", run_enable, "let hooks of these major codes through", "swtrace enable" CODES_USAGE};
const struct command command_disable = {
    "disable", run_disable, "hold hooks of these major codes back", "swtrace disable" CODES_USAGE};
const struct command command_maj = {"maj", run_maj, "list the enabled major codes",
                                    "swtrace maj\n\n" FACILITY_USAGE};
