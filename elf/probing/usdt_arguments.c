/* An argument is [-]SIZE[f]@OPERAND, with the operand in AT&T syntax. */
#include "elf/probing/usdt_arguments.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "elf/symbols/symbol_table.h"

#define SYMBOL_MAX 1024
#define IP_OFFSET (16 * 8)

/* In the order of struct pt_regs; a fifth name is the second byte. */
static const char *const registers[][5] = {
    {"r15", "r15d", "r15w", "r15b"},    {"r14", "r14d", "r14w", "r14b"},
    {"r13", "r13d", "r13w", "r13b"},    {"r12", "r12d", "r12w", "r12b"},
    {"rbp", "ebp", "bp", "bpl"},        {"rbx", "ebx", "bx", "bl", "bh"},
    {"r11", "r11d", "r11w", "r11b"},    {"r10", "r10d", "r10w", "r10b"},
    {"r9", "r9d", "r9w", "r9b"},        {"r8", "r8d", "r8w", "r8b"},
    {"rax", "eax", "ax", "al", "ah"},   {"rcx", "ecx", "cx", "cl", "ch"},
    {"rdx", "edx", "dx", "dl", "dh"},   {"rsi", "esi", "si", "sil"},
    {"rdi", "edi", "di", "dil"},        [IP_OFFSET / 8] = {"rip"},
    [19] = {"rsp", "esp", "sp", "spl"},
};

static const char unknown_form[] = "this form of operand is not known";

static bool accept(const char **at, char wanted)
{
    bool found = **at == wanted;
    *at += found;
    return found;
}

/* Returns which of the register's names it was, or -1. */
static int parse_register(const char **at, int16_t *offset)
{
    if (!accept(at, '%'))
        return -1;
    size_t length = strspn(*at, "abcdefghijklmnopqrstuvwxyz0123456789");
    for (size_t i = 0; i < COUNT_OF(registers); i++)
        for (int n = 0; n < 5 && registers[i][n]; n++)
            if (strlen(registers[i][n]) == length && !memcmp(*at, registers[i][n], length)) {
                *at += length;
                *offset = (int16_t)(i * 8);
                return n;
            }
    return -1;
}

/* A sum of numbers and at most one symbol, which is left empty when there is none. */
static bool parse_sum(const char **at, int64_t *sum, char *symbol)
{
    do {
        bool negative = accept(at, '-');
        size_t length = 0;
        while (isalnum((unsigned char)(*at)[length]) || (*at)[length] == '_' ||
               (*at)[length] == '.')
            length++;
        if (isdigit((unsigned char)**at)) {
            char *end;
            errno = 0;
            uint64_t term = strtoull(*at, &end, 0);
            if (errno || end != *at + length)
                return false;
            *sum = (int64_t)(*sum + (negative ? -term : term));
        } else if (length && length < SYMBOL_MAX && !negative && !*symbol) {
            snprintf(symbol, SYMBOL_MAX, "%.*s", (int)length, *at);
        } else {
            return false;
        }
        *at += length;
    } while (**at == '-' || accept(at, '+'));
    return true;
}

static bool parse_address_registers(const char **at, struct usdt_argument *argument)
{
    if (**at != ',' && parse_register(at, &argument->base) != 0)
        return false;
    if (accept(at, ',')) {
        if (parse_register(at, &argument->index) != 0 || argument->index == IP_OFFSET)
            return false;
        if (accept(at, ',')) {
            if (!**at || !strchr("1248", **at))
                return false;
            argument->scale = *(*at)++ - '0';
        }
    }
    return accept(at, ')');
}

static const char *add_symbol(struct binary *binary, const struct usdt_probe *probe,
                              const char *symbol, struct usdt_argument *argument)
{
    uint64_t address, site = 0;
    int error = symbol_address(binary, symbol, &address);
    if (error)
        return error == -ENOTUNIQ ? "several symbols have that name"
                                  : "the binary lacks that symbol; install its debug file";
    if (argument->base == IP_OFFSET ? !binary_address_of(binary, probe->offset, &site)
                                    : binary->header.e_type != ET_EXEC)
        return unknown_form;
    argument->displacement = (int64_t)(argument->displacement + address - site);
    return NULL;
}

static const char *parse_operand(struct binary *binary, const struct usdt_probe *probe,
                                 const char **at, struct usdt_argument *argument)
{
    if (**at == '%') {
        int name = parse_register(at, &argument->base);
        argument->shift = name == 4 ? 8 : 0;
        return name < 0 ? "a probe can read only the general registers" : NULL;
    }
    char symbol[SYMBOL_MAX] = "";
    argument->in_memory = !accept(at, '$');
    if ((**at != '(' || !argument->in_memory) && !parse_sum(at, &argument->displacement, symbol))
        return unknown_form;
    if (argument->in_memory && accept(at, '(') && !parse_address_registers(at, argument))
        return unknown_form;
    if (*symbol)
        return add_symbol(binary, probe, symbol, argument);
    return argument->base == IP_OFFSET ? unknown_form : NULL;
}

static const char *parse_argument(struct binary *binary, const struct usdt_probe *probe,
                                  const char *at, const char *end, struct usdt_argument *argument)
{
    *argument = (struct usdt_argument){
        .base = USDT_NO_REGISTER, .index = USDT_NO_REGISTER, .scale = 1, .size = 8};
    if (!binary_is_x86_64(binary))
        return "only the arguments of x86-64 programs can be read";
    if (memchr(at, '@', end - at)) { /* the oldest notes give no size */
        argument->is_signed = accept(&at, '-');
        bool is_size = strchr("1248", *at);
        argument->size = *at++ - '0';
        argument->is_float = is_size && accept(&at, 'f');
        if (!is_size || !accept(&at, '@'))
            return "its size is not 1, 2, 4 or 8 bytes";
    }
    return parse_operand(binary, probe, &at, argument) ?: at == end ? NULL : unknown_form;
}

bool usdt_parse_arguments(struct binary *binary, const struct usdt_probe *probe,
                          struct usdt_arguments *arguments)
{
    *arguments = (struct usdt_arguments){0};
    for (const char *at = probe->arguments; *(at += strspn(at, " \t")); arguments->count++) {
        size_t length = strcspn(at, " \t");
        const char *reason = arguments->count == USDT_ARGUMENTS_MAX
                                 ? "a probe has at most 12 arguments"
                                 : parse_argument(binary, probe, at, at + length,
                                                  &arguments->items[arguments->count]);
        if (reason) {
            snprintf(arguments->error, sizeof(arguments->error), "argument %zu (%.*s): %s",
                     arguments->count + 1, length < 100 ? (int)length : 100, at, reason);
            return false;
        }
        at += length;
    }
    return true;
}
