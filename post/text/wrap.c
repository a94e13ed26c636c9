#include "post/text/wrap.h"

#include <stdbool.h>

/* A line has room for at least so many characters, however narrow the terminal. */
#define LEAST_ROOM 20

void output_wrapped(struct output *out, const char *text, size_t size, unsigned width,
                    unsigned indent)
{
    if (indent + LEAST_ROOM > width)
        indent = width > LEAST_ROOM ? width - LEAST_ROOM : 0;
    const char *line = text, *blank = NULL;
    unsigned column = 0, at_blank = 0;
    for (const char *at = text; width && at < text + size; at++) {
        if (*at == ' ' && column > indent && at[-1] != ' ') {
            blank = at;
            at_blank = column;
        }
        bool starts_character = (*at & 0xC0) != 0x80;
        column += starts_character;
        if (column <= width || !blank)
            continue;
        output_bytes(out, line, blank - line);
        output_format(out, "\n%*s", (int)indent, "");
        column = indent + column - at_blank - 1;
        line = blank + 1;
        blank = NULL;
    }
    output_bytes(out, line, text + size - line);
    output_char(out, '\n');
}
