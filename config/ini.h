/* The syntax of configurations: INI with quotes, as editors really save it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define INI_LINE_MAX 16384 /* bytes; holds the longest path with every byte escaped */
#define INI_NAME_MAX 197   /* bytes of a key, or of a heading with its opening bracket */

/* A reader of a text. Set `at` and `end`, and zero the rest. */
struct ini {
    const char *at, *end;
    unsigned line;
    const char *problem; /* what is wrong with that line, or NULL */

    /* The latest entry. Sections and keys are in lower case, with hyphens for blanks. */
    char section[INI_NAME_MAX + 1], key[INI_NAME_MAX + 1];
    char *value; /* in `buffer` */
    char buffer[INI_LINE_MAX + 2];
};

/* Reads the next entry. False at the end of the text, and at the first wrong line. */
bool ini_next(struct ini *ini);

/* One line, which is safe to show on a terminal and reads back as exactly this value. */
void ini_write(FILE *out, const char *key, const char *value);
