#include "config/error.h"

#include "nrm2/util.h"

struct config_error config_error;

bool config_fail(enum config_fault fault, const char *format, ...)
{
    FORMAT_ARGUMENTS(config_error.text, sizeof config_error.text, format);
    config_error.fault = fault;
    return false;
}
