/* The syntax of configurations: inih's, with quotes, and as editors really save it. */
#ifndef CLI_CONFIG_INI_H
#define CLI_CONFIG_INI_H

#include <stdio.h>

#define INI_LINE_MAX 16384 /* bytes; holds the longest path with every byte escaped */

/* Sections and keys are in lower case, with hyphens for blanks. */
struct ini_entry {
    char *section, *key, *value;
    unsigned line;
};

struct ini {
    struct ini_entry *entries; /* those before the first wrong line */
    size_t count;
    const char *problem; /* with that line, or NULL */
    unsigned line;
};

/* `text` has a NUL after its `size` bytes, and is changed. */
struct ini ini_read(char *text, size_t size);
void ini_release(struct ini *ini);

/* One line, which is safe to show on a terminal and reads back as exactly this value. */
void ini_write(FILE *out, const char *key, const char *value);

#endif
