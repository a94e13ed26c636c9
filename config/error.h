/* The functions of config/ return false or NULL when they fail, and leave the reason here. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum config_fault {
    CONFIG_WRONG_FILE,    /* `file` and `line` say where; line 0 is the whole file */
    CONFIG_WRONG_REQUEST, /* such as an unknown name */
    CONFIG_FAILED,        /* the system refused */
};

extern struct config_error {
    enum config_fault fault;
    const char *file;
    unsigned line;
    char text[2 * PATH_MAX];
} config_error;

/* These set config_error and return false. */
bool config_fail(enum config_fault fault, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define config_wrong_file(path, number, ...)                   \
    (config_error.file = (path), config_error.line = (number), \
     config_fail(CONFIG_WRONG_FILE, __VA_ARGS__))
#define config_out_of_memory() config_fail(CONFIG_FAILED, "out of memory")
