#include "config/error.h"

#include <stdarg.h>
#include <stdio.h>

struct config_error config_error;

bool config_fail(enum config_fault fault, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(config_error.text, sizeof config_error.text, format, arguments);
    va_end(arguments);
    config_error.fault = fault;
    return false;
}
