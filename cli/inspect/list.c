#include <stdio.h>
#include <string.h>

#include "cli/inspect/list_binary.h"
#include "cli/reading/reading.h"
#include "loader/attach/events.h"
#include "nrm2/calls.h"

#define LINE_WIDTH 100

static void print_calls(void)
{
    for (uint32_t abi = 0; abi <= NRM2_CALL_32; abi += NRM2_CALL_32) {
        printf(abi ? "\n\nIn 32-bit processes also:\n"
                   : "\nSystem calls; a star marks those with path names:\n");
        int column = 0;
        for (uint32_t call = abi; call < abi + NRM2_CALLS; call++) {
            const char *name = nrm2_call_name(NRM2_ARCH_NATIVE, call);
            if (!name || (abi && nrm2_call_number(NRM2_ARCH_NATIVE, 0, name) != NRM2_NO_CALL))
                continue;
            if (column + strlen("  syscall/*") + strlen(name) > LINE_WIDTH) {
                putchar('\n');
                column = 0;
            }
            column +=
                printf("  syscall/%s%s", name, nrm2_call_paths(NRM2_ARCH_NATIVE, call) ? "*" : "");
        }
    }
    putchar('\n');
}

static int list_events(void)
{
    printf("%-15s %-6s %-48s %s\n", "EVENT", "MAJOR", "FAST RECORDS", "WIDE");
    for (const struct event_class *class = event_classes; class->name; class ++) {
        bool has_events = class->event < 0 && class[1].name && class[1].event >= 0;
        char major[16] = "";
        if (class->major >= 0)
            snprintf(major, sizeof major, "0x%02X", class->major);
        printf("%-15s %-6s %-48s %s\n", class->name, major, class->fast,
               class->wide
                   ?: has_events ? "see its events"
                                 : "the same");
    }
    print_calls();
    puts("\nChoose with 'swtrace record -e', such as -e "
         "syscall:fast,syscall/openat:wide,syscall/futex:off.\n"
         "'swtrace event list' shows the counters, and 'swtrace list BINARY' a program's probes.");
    return STATUS_OK;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {FORMAT_OPTION, {0}};
    enum row_format format = FORMAT_TEXT;
    while (cli_option(argc, argv, "", options) != -1)
        format = reading_format(optarg);
    if (optind == argc && format != FORMAT_TEXT)
        cli_usage("the events are listed only as text; --format needs a BINARY");
    if (optind == argc)
        return list_events();
    const char *binary = argv[optind++];
    return list_binary(binary, cli_operand(argc, argv, NULL), format);
}

const struct command command_list = {
    "list", run, "show the events, or a binary's USDT probes and functions",
    "swtrace list\n       swtrace list [OPTIONS] BINARY [GLOB]\n\n" FORMAT_USAGE};
