/* Numbers, sizes, times and lists as users type them. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/common/cli.h"
#include "config/configuration.h"

#define BLANKS " \t"
#define DIGITS "0123456789."

struct unit {
    const char *names; /* parted by spaces; any case will do */
    uint64_t factor;
};

uint64_t cli_number(const char *what, const char *text, uint64_t least, uint64_t most)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > most)
        cli_usage("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", what, least,
                  most, text);
    return value;
}

/* 0 for an unknown name. */
static uint64_t factor_of(const char *name, size_t length, const struct unit *units)
{
    for (; units->names; units++) {
        for (const char *known = units->names; *known; known += strspn(known, " ")) {
            size_t known_length = strcspn(known, " ");
            if (known_length == length && !strncasecmp(known, name, length))
                return units->factor;
            known += known_length;
        }
    }
    return 0;
}

/*
 * Reads a number with its unit, and moves `text` past them and any blanks. Returns the unit's
 * factor, which is `bare` if there is no unit, or 0 for wrong text.
 */
static uint64_t take_term(const char **text, const struct unit *units, uint64_t bare,
                          long double *value)
{
    const char *start = *text + strspn(*text, BLANKS);
    size_t digits = strspn(start, DIGITS);
    char *name;
    *value = strtold(start, &name);
    if (!digits || name != start + digits)
        return 0;
    name += strspn(name, BLANKS);
    size_t length = strcspn(name, DIGITS BLANKS);
    if (!length && *name)
        return 0;
    *text = name + length + strspn(name + length, BLANKS);
    uint64_t factor = length ? factor_of(name, length, units) : bare;
    *value *= factor;
    return factor;
}

static uint64_t rounded(long double value)
{
    return (uint64_t)(value + 0.5L);
}

static uint64_t whole_number(const char *what, const char *text, const struct unit *units,
                             uint64_t least, uint64_t most)
{
    if (!strncasecmp(text, "0x", 2))
        return cli_number(what, text, least, most);
    const char *rest = text;
    long double value;
    /* 1.1k is whole, but its product in floating point is not quite. */
    if (!take_term(&rest, units, 1, &value) || *rest || value < least || value > most ||
        fabsl(value - rounded(value)) > 1e-6L)
        cli_usage("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", what, least,
                  most, text);
    return rounded(value);
}

uint64_t cli_count(const char *what, const char *text, uint64_t least, uint64_t most)
{
    static const struct unit units[] = {{"k", 1000}, {"M", 1000000}, {"G", 1000000000}, {0}};
    return whole_number(what, text, units, least, most);
}

uint32_t cli_rate(const char *what, const char *text)
{
    static const struct unit units[] = {{"Hz", 1}, {"k kHz", 1000}, {"M MHz", 1000000}, {0}};
    return whole_number(what, text, units, 1, UINT32_MAX);
}

uint64_t cli_size(const char *what, const char *text)
{
    static const struct unit units[] = {
        {"B byte bytes", 1},      {"K KB Ki KiB", 1 << 10},    {"M MB Mi MiB", 1 << 20},
        {"G GB Gi GiB", 1 << 30}, {"T TB Ti TiB", 1ull << 40}, {0},
    };
    const char *rest = text;
    long double size;
    if (!take_term(&rest, units, 1, &size) || *rest || size >= 0x1p63L)
        cli_usage("%s takes a size such as 4096, 64K, 8M or 1G, not '%s'", what, text);
    return rounded(size);
}

uint64_t cli_time(const char *what, const char *text)
{
    static const struct unit units[] = {
        {"ns nsec nsecs nanosecond nanoseconds", 1},
        /* The micro sign and the Greek letter look the same. */
        {"us usec usecs \u00b5s \u00b5sec \u03bcs \u03bcsec microsecond microseconds", 1000},
        {"ms msec msecs millisecond milliseconds", 1000000},
        {"s sec secs second seconds", 1000000000},
        {"m min mins minute minutes", 60000000000},
        {"h hr hrs hour hours", 3600000000000},
        {"d day days", 86400000000000},
        {0},
    };
    const char *rest = text;
    long double sum = 0, term;
    uint64_t previous = UINT64_MAX;
    /* Only a number that stands alone is in seconds: 1h30 could mean two things. */
    do {
        uint64_t factor = take_term(&rest, units, previous == UINT64_MAX ? 1000000000 : 0, &term);
        if (!factor || factor >= previous || (sum += term) >= 0x1p63L)
            cli_usage("%s takes a time such as 250us, 5ms, 1.5s or 1h30m, not '%s'", what, text);
        previous = factor;
    } while (*rest);
    return rounded(sum);
}

unsigned cli_choice(const char *what, const char *text, const char *choices)
{
    char *list = strdupa(choices);
    unsigned index = 0;
    for (const char *word; (word = cli_next_word(&list));) {
        if (!strcmp(word, "or"))
            continue;
        if (!strcasecmp(word, text))
            return index;
        index++;
    }
    cli_usage("%s takes %s, not '%s'", what, choices, text);
}

char *cli_next_word(char **list)
{
    return strtok_r(*list, LIST_SEPARATORS, list);
}

const struct invoker *cli_invoker(void)
{
    const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
    if (!geteuid() && user && group) {
        cli_number("SUDO_UID", user, 0, UINT32_MAX - 1);
        cli_number("SUDO_GID", group, 0, UINT32_MAX - 1);
    }
    return invoker_of_process();
}
