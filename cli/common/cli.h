/* What every command shares: exit statuses, messages, and values as users type them. */
#pragma once

#include <getopt.h>
#include <stddef.h>

#include "loader/files/invoker.h"

enum status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_DAMAGED = 3, /* a damaged file was read as far as possible */
};

#define DEFAULT_TRACE "swtrace.nrm2"

struct command {
    const char *name;
    int (*run)(int argc, char **argv); /* argv[0] is the name; returns the exit status */
    const char *summary;
    const char *usage; /* printed for --help; starts with the synopsis */
};

#define COMMAND(name) extern const struct command command_##name;
#include "cli/commands.def"
#include "nrm2/util.h"
#undef COMMAND

extern const struct command *cli_running; /* NULL until it is known */

/* Each prints "swtrace: MESSAGE" on standard error, with control characters escaped. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define cli_fail(...) (cli_say(__VA_ARGS__), (int)STATUS_FAILED)
_Noreturn void cli_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* cli_say() with "warning: " in front, for libraries to call back. */
void cli_warn(const char *sentence);

/* On standard error: a path as one word of a shell command, and the line on how to read a trace. */
void cli_print_word(const char *path);
void cli_suggest(const char *path);

/* Says "FILE:LINE: MESSAGE", escaped, and exits as for wrong usage. Line 0 is the whole file. */
_Noreturn void cli_wrong_file(const char *file, unsigned line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Flushes standard output. Returns `status`, or says why that failed and returns STATUS_FAILED. */
int cli_finish(int status);

/* Returns an allocation's result, and exits if that is NULL. */
void *cli_need(void *memory);
#define cli_need_memory(got) ((got) ? (void)0 : (void)cli_need(NULL))

/*
 * getopt_long(), or getopt_long_only() when `shorts` is NULL, for the classic single-dash options.
 * It answers -h and --help, and exits on an unknown option or a missing value. A leading + in
 * `shorts` stops at the first operand.
 */
int cli_option(int argc, char **argv, const char *shorts, const struct option *options);

/* The one optional operand after the options, or `fallback`. Exits on more than one. */
const char *cli_operand(int argc, char **argv, const char *fallback);

/* These exit with a message that names `what`, the option, when the text is wrong. */
uint64_t cli_number(const char *what, const char *text, uint64_t least, uint64_t most);
uint64_t cli_count(const char *what, const char *text, uint64_t least, uint64_t most); /* 1.5k */
uint32_t cli_rate(const char *what, const char *text); /* a count above 0, with or without Hz */
uint64_t cli_size(const char *what, const char *text); /* B, K, M, G or T; bytes if bare */
uint64_t cli_time(const char *what, const char *text); /* 5ms, 1h30m; seconds if bare. Gives ns */

/* The index of `text`, in any case, among `choices`, which read like "text, csv or jsonl". */
unsigned cli_choice(const char *what, const char *text, const char *choices);

/* Splits a list at commas and blanks, which it overwrites. NULL after the last word. */
char *cli_next_word(char **list);

/* The user who typed the command, also under sudo. Exits if sudo's variables are not numbers. */
const struct invoker *cli_invoker(void);
