#include "cli/config/ini.h"

#include <ctype.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

#include "cli/common/cli.h"
#include "post/text/escape.h"

#define BLANKS " \t\f\v"
#define QUOTED_(number) #number
#define QUOTED(number) QUOTED_(number)

struct source {
    struct ini ini;
    char *at, *end;
    const char *value; /* of the current line */
};

/* The length of that one of the blank-separated `words` with which the text starts, or 0. */
static size_t starts_with_one(const char *text, const char *words)
{
    for (size_t length; (length = strcspn(words, " ")); words += length + (words[length] != 0)) {
        if (!strncmp(text, words, length))
            return length;
    }
    return 0;
}

/* Pasted text has these in place of blanks, and joined files have a byte-order mark inside. */
static void mend_blanks(char *line)
{
    char *to = line;
    while (*line && *line != '"' && *line != '\'') {
        size_t wide = starts_with_one(line, "\u00A0 \u2002 \u2003 \u2007 \u2009 \u202F \u3000");
        size_t unseen = starts_with_one(line, "\u200B \u2060 \uFEFF");
        if (!unseen)
            *to++ = (char)(wide ? ' ' : *line);
        line += wide + unseen ? wide + unseen : 1;
    }
    memmove(to, line, strlen(line) + 1);
}

static bool is_rest_a_comment(const char *text)
{
    return strchr(";#", text[strspn(text, BLANKS)]);
}

/* inih would stop at a NUL, and ignore what follows a heading. */
static const char *problem_of(char *line, size_t length)
{
    if (starts_with_one(line, "\xFF\xFE \xFE\xFF"))
        return "this is UTF-16 text; save the file as UTF-8";
    if (strlen(line) < length)
        return "this holds NUL bytes, as binary files and UTF-16 do; save the file as UTF-8 text";
    if (length > INI_LINE_MAX)
        return "a line can have at most " QUOTED(INI_LINE_MAX) " bytes";
    mend_blanks(line);
    line += strspn(line, BLANKS);
    const char *bracket = *line == '[' ? strchr(line, ']') : NULL;
    if (*line == '[' && (!bracket || !is_rest_a_comment(bracket + 1)))
        return "a heading stands alone on its line, between brackets, such as [record]";
    if (is_rest_a_comment(line) || bracket)
        return NULL;
    if (!is_text(line, strlen(line)))
        return "this is not UTF-8; save the file as UTF-8";
    return strpbrk(line, "=:") ? NULL
                               : "expected KEY = VALUE, a [heading] or a comment; a flag takes yes "
                                 "or no, an event takes a mode, and a value has only one line";
}

/*
 * inih gets a line without its indent and its value. How long those may be, and whether they start
 * a comment or go on from the line before, depends on how that library was built.
 */
static char *next_line(char *to, int size, void *context)
{
    struct source *source = context;
    if (source->at == source->end || source->ini.problem)
        return NULL;
    char *line = source->at, *end = line;
    while (end < source->end && *end != '\r' && *end != '\n')
        end++;
    source->at = end + (end < source->end) + (end[0] == '\r' && end[1] == '\n');
    *end = 0;
    source->ini.line++;
    source->ini.problem = problem_of(line, (size_t)(end - line));
    if (source->ini.problem)
        return NULL;
    line += strspn(line, BLANKS);
    size_t length = is_rest_a_comment(line) ? 0 : strcspn(line, *line == '[' ? "]" : "=:") + 1;
    source->value = line + length + strspn(line + length, BLANKS);
    /* Blanks that align the values do not count towards the length. */
    size_t name = length ? length - 1 : 0;
    while (name && strchr(BLANKS, line[name - 1]))
        name--;
    if (snprintf(to, (size_t)size, "%.*s%.*s", (int)name, line, length != 0,
                 line + length - (length != 0)) < size - 1)
        return to;
    source->ini.problem = "no key or heading is as long as this";
    return NULL;
}

static char *plain_name(const char *text)
{
    char *name = cli_need(strdup(text)), *to = name;
    for (text += strspn(text, BLANKS "-"); *text; text++) {
        if (!strchr(BLANKS, *text))
            *to++ = (char)tolower((unsigned char)*text);
        else if (text[1] && !strchr(BLANKS, text[1]))
            *to++ = '-';
    }
    *to = 0;
    return name;
}

/* Any other backslash stands for itself, as a glob needs. */
static const char *unescape(const char *from, char *to)
{
    if (from[0] == '\\' && from[1] == 'x' && isxdigit((unsigned char)from[2]) &&
        isxdigit((unsigned char)from[3])) {
        *to = (char)strtoul((char[]){from[2], from[3], 0}, NULL, 16);
        return from + 4;
    }
    from += from[0] == '\\' && (from[1] == '\\' || from[1] == '"');
    *to = *from;
    return from + 1;
}

static const char *unquote(const char *from, char *to)
{
    const char quote = *from++;
    for (; *from && *from != quote; to++) {
        if (quote == '"')
            from = unescape(from, to);
        else
            *to = *from++;
        if (!*to)
            return "a value cannot hold a NUL";
    }
    *to = 0;
    if (!*from)
        return "the closing quote is missing";
    return is_rest_a_comment(from + 1)
               ? NULL
               : "text follows the closing quote; quote the whole value, and repeat the key for "
                 "several";
}

/* Takes off the quotes or the comment, in place. Returns what is wrong, or NULL. */
static const char *take_value(char *value)
{
    if (*value == '"' || *value == '\'')
        return unquote(value, value);
    if (starts_with_one(value, "“ ” „ ‘ ’ ‚ « »"))
        return "the value has typographic quotes; use plain ones (\") or none";
    char *end = value;
    for (const char *at = value; *at; at++) {
        if (strchr(";#", *at) && (at == value || strchr(BLANKS, at[-1])))
            break;
        if (!strchr(BLANKS, *at))
            end = value + (at - value) + 1;
    }
    *end = 0;
    return end > value && end[-1] == '\\' ? "a value cannot go on in the next line; repeat the key"
                                          : NULL;
}

static int take_entry(void *context, const char *section, const char *key, const char *empty)
{
    (void)empty;
    struct source *source = context;
    struct ini *ini = &source->ini;
    char *value = cli_need(strdup(source->value));
    if ((ini->problem = take_value(value))) {
        free(value);
        return false;
    }
    if (!(ini->count & (ini->count - 1)))
        ini->entries =
            cli_need(reallocarray(ini->entries, 2 * ini->count + 1, sizeof *ini->entries));
    ini->entries[ini->count++] =
        (struct ini_entry){plain_name(section), plain_name(key), value, ini->line};
    return true;
}

struct ini ini_read(char *text, size_t size)
{
    struct source source = {.at = text, .end = text + size};
    int line = ini_parse_stream(next_line, &source, take_entry, &source);
    if (line && !source.ini.problem) {
        source.ini.problem = "expected KEY = VALUE, a [heading] or a comment";
        source.ini.line = line > 0 ? (unsigned)line : 0;
    }
    return source.ini;
}

void ini_release(struct ini *ini)
{
    for (size_t i = 0; i < ini->count; i++) {
        free(ini->entries[i].section);
        free(ini->entries[i].key);
        free(ini->entries[i].value);
    }
    free(ini->entries);
}

void ini_write(FILE *out, const char *key, const char *value)
{
    size_t length = strlen(value);
    bool bare = length && !strchr(" '", *value) && value[length - 1] != ' ';
    for (const char *at = value; *at; at++)
        bare &= *at >= ' ' && *at <= '~' && !strchr(";#\"\\", *at);
    if (bare) {
        fprintf(out, "%s = %s\n", key, value);
        return;
    }
    char shown[INI_LINE_MAX];
    bool harmless = !strcmp(escape_string(shown, sizeof shown, value), value);
    fprintf(out, "%s = \"", key);
    for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
        if (*at < ' ' || (*at > '~' && !harmless))
            fprintf(out, "\\x%02x", *at);
        else
            fprintf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    }
    fputs("\"\n", out);
}
