/* Major codes as the control commands show them. */
#ifndef CLI_CLASSIC_MAJORS_H
#define CLI_CLASSIC_MAJORS_H

#include <stdio.h>

#include "nrm2/codes.h"

/* Names and ranges with `separator` between them. Returns how many it printed. */
int print_majors(FILE *out, const struct nrm2_majors *majors, const char *separator);

#endif
