/* The parsers of text. Each gets every input. */
#include <asm/ptrace.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "cli/config/files.h"
#include "cli/record/options.h"
#include "elf/probing/usdt_arguments.h"
#include "loader/attach/events.h"
#include "loader/common/error.h"
#include "tests/fuzz/harness.h"

/* The BPF program reads registers at these offsets. */
static bool is_register(int offset)
{
    return offset == USDT_NO_REGISTER ||
           (offset >= 0 && offset % 8 == 0 && offset < (int)sizeof(struct pt_regs));
}

static bool is_size(unsigned size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static void parse_usdt_arguments(char *text)
{
    static struct binary *binary;
    REQUIRE(binary || (binary = binary_open(open("spin", O_RDONLY | O_CLOEXEC))));
    struct binary_segment code[BINARY_CODE_SEGMENTS];
    REQUIRE(binary_code_segments(binary, code));
    struct usdt_probe probe = {.arguments = text, .offset = code->offset};
    struct usdt_arguments arguments;
    bool good = usdt_parse_arguments(binary, &probe, &arguments);
    REQUIRE(good == !*arguments.error && arguments.count <= USDT_ARGUMENTS_MAX);
    for (size_t i = 0; i < arguments.count; i++) {
        const struct usdt_argument *argument = &arguments.items[i];
        REQUIRE(is_register(argument->base) && is_register(argument->index));
        REQUIRE(is_size(argument->size) && is_size(argument->scale));
        REQUIRE(argument->shift == 0 || argument->shift == 8);
    }
}

static void parse_events(char *list)
{
    static struct gate gate;
    struct nrm2_majors majors = {0};
    struct event_modes modes = {0};
    for (char *word; (word = cli_next_word(&list));) {
        if (events_add(&majors, &modes, word)) {
            REQUIRE(*loader_error());
            return;
        }
    }
    events_gate(&majors, &modes, true, &gate);
    REQUIRE(!majors.has[0]);
    for (const struct event_class *class = event_classes; class->name; class ++)
        REQUIRE(class->event < 0 || majors.has[class->major] || !gate.events[class->event]);
}

struct parsing {
    struct configuration configuration;
    char *text;
    size_t size;
};

static void parse_configuration(void *context)
{
    struct parsing *parsing = context;
    parsing->configuration = (struct configuration){record_table, .origin = "input"};
    config_need(configuration_parse(&parsing->configuration, parsing->text, parsing->size));
}

/* This reaches the parser of every option's value: times, sizes, probes, triggers and targets. */
static void set_options(void *context)
{
    static struct record_options options;
    memset(&options, 0, sizeof options);
    const struct configuration *configuration = context;
    for (size_t i = 0; i < configuration->count; i++) {
        const struct setting *setting = &configuration->settings[i];
        /* Looking up a group can ask a server. */
        if (setting->on && setting->option->set && strcmp(setting->option->name, "group") != 0)
            setting->option->set(&options, setting->value);
    }
}

/* What was read can be saved, and reads back the same. */
static void check_configuration(const uint8_t *data, size_t size)
{
    struct parsing first = {.text = cli_need(calloc(size + 1, 1)), .size = size}, second = {0};
    memcpy(first.text, data, size);
    if (!attempt(parse_configuration, &first)) {
        require_text(&messages);
        configuration_free(&first.configuration);
        return;
    }
    const char *saved = cli_need(configuration_text(&first.configuration));
    second.text = cli_need(strdup(saved));
    second.size = strlen(saved);
    REQUIRE(attempt(parse_configuration, &second));
    REQUIRE(!strcmp(cli_need(configuration_text(&second.configuration)), saved));
    attempt(set_options, &first.configuration);
    configuration_free(&first.configuration);
    configuration_free(&second.configuration);
}

void fuzz(uint8_t *data, size_t size)
{
    static void (*const parsers[])(char *text) = {parse_usdt_arguments, parse_events};
    for (size_t i = 0; i < LENGTH_OF(parsers); i++) {
        char *text = strndup((char *)data, size);
        REQUIRE(text);
        parsers[i](text);
        free(text);
    }
    check_configuration(data, size);
}
