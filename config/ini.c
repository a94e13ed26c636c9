#include "config/ini.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "post/text/escape.h"

#define BLANKS " \t\f\v"
#define QUOTED_(number) #number
#define QUOTED(number) QUOTED_(number)

/* If the text starts with one of the blank-separated `words`, that word's length. Otherwise 0. */
static size_t starts_with_one(const char *text, const char *words)
{
    for (size_t length; (length = strcspn(words, " ")); words += length + (words[length] != 0)) {
        if (!strncmp(text, words, length))
            return length;
    }
    return 0;
}

/* Pasted text has these instead of blanks, and joined files have a byte-order mark inside. */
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

/* Checks the encoding and the outline of a line, whose blanks it mends. NULL if all is well. */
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

static void store_name(char *to, const char *text)
{
    for (text += strspn(text, BLANKS "-"); *text; text++) {
        if (!strchr(BLANKS, *text))
            *to++ = (char)tolower((unsigned char)*text);
        else if (text[1] && !strchr(BLANKS, text[1]))
            *to++ = '-';
    }
    *to = 0;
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

/* Takes the quotes or the comment off `value`. Returns what is wrong, or NULL. */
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

/* Takes a heading or an entry, which problem_of() has passed. Returns what is wrong, or NULL. */
static const char *take_line(struct ini *ini, char *line)
{
    bool is_heading = *line == '[';
    char *end = strpbrk(line, is_heading ? "]" : "=:"), *rest = end + 1;
    while (end > line && strchr(BLANKS, end[-1]))
        end--;
    *end = 0;
    if (end - line > INI_NAME_MAX)
        return "no key or heading is as long as this";
    for (const char *at = line; at < end; at++) {
        if (strchr(BLANKS, at[0]) && at[1] == ';')
            return "expected KEY = VALUE, a [heading] or a comment";
    }
    store_name(is_heading ? ini->section : ini->key, line + is_heading);
    if (is_heading)
        return NULL;
    ini->value = rest + strspn(rest, BLANKS);
    return take_value(ini->value);
}

bool ini_next(struct ini *ini)
{
    for (ini->value = NULL; !ini->value && !ini->problem && ini->at < ini->end;) {
        size_t length = 0;
        for (; ini->at < ini->end && *ini->at != '\r' && *ini->at != '\n'; ini->at++) {
            if (length <= INI_LINE_MAX)
                ini->buffer[length++] = *ini->at;
        }
        ini->buffer[length] = 0;
        ini->at += ini->end - ini->at > 1 && !memcmp(ini->at, "\r\n", 2) ? 2 : ini->at < ini->end;
        ini->line++;
        ini->problem = problem_of(ini->buffer, length);
        if (!ini->problem && !is_rest_a_comment(ini->buffer))
            ini->problem = take_line(ini, ini->buffer + strspn(ini->buffer, BLANKS));
    }
    return ini->value && !ini->problem;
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
