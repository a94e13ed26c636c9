/* Where the probes of some functions go, and what each tells bpf/function.bpf.c. */
#pragma once

#include "elf/symbols/symbols.h"
#include "loader/uprobes/uprobes.h"

enum function_choice {
    FUNCTION_UNNAMED, /* its exits are probed if a chosen function jumps to it */
    FUNCTION_CHOSEN,
    FUNCTION_LEFT_OUT,
};

typedef void function_refusal(const struct symbol *function, const char *reason, void *context);

/*
 * `choices` has an enum function_choice for each of the binary's symbols. Returns the number of
 * chosen functions that have sites, or a negative errno. Other functions go to `refuse`.
 */
int function_sites(struct binary *binary, const uint8_t *choices, struct uprobe_sites *sites,
                   function_refusal *refuse, void *context);
