/* Tells bpf/usdt.bpf.c where a USDT site's arguments are, and the trace what its name is. */
#pragma once

#include "elf/probing/usdt_arguments.h"
#include "loader/facility/state.h"
#include "loader/metadata/records.h"

/* `index` becomes the site's cookie. `strings` has a bit for each argument that is a string. */
int usdt_site_describe(const struct facility *facility, uint32_t index, const char *name,
                       const struct usdt_arguments *arguments, unsigned strings,
                       struct records *records);
