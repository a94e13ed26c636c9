/* Names of the kernel's addresses, from bpf/names.bpf.c. */
#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loader/attach/pins.h"
#include "loader/attach/programs.h"
#include "loader/metadata/names.h"
#include "names/internal.h"

/* `function+0x1c/0x80 [module]`, or a number for an address without a name. */
static void take_name(struct names *names, struct spot *spot, char *text)
{
    char *plus = strchr(text, '+'), *module = strchr(text, '[');
    if (!plus)
        return;
    *plus = 0;
    spot->name = names_kernel_name(names, text);
    spot->place.offset = strtoull(plus + 1, NULL, 16);
    spot->has_start = true;
    if (module)
        spot->kernel_module = names_text(names, module + 1, strcspn(module + 1, " ]"));
}

void names_ask_kernel(const struct facility *facility, struct names *names)
{
    int program = program_open(facility, "name_address");
    int map = pin_open(facility, "kernel_name");
    struct spot *spot = names->kernel->spots;
    for (; spot; spot = spot->next) {
        LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &spot->place.module_offset,
                    .ctx_size_in = sizeof spot->place.module_offset);
        struct kernel_name name;
        if (bpf_prog_test_run_opts(program, &run) || run.retval ||
            bpf_map_lookup_elem(map, &(uint32_t){0}, &name))
            break;
        take_name(names, spot, name.text);
    }
    /* The list has no more to tell than the kernel. */
    names->kernel->is_kept = !spot;
    if (program >= 0)
        close(program);
    if (map >= 0)
        close(map);
}
