#include "loader/probes/usdt_sites.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "bpf/probes.h"
#include "loader/attach/pins.h"
#include "loader/common/clock.h"

_Static_assert(USDT_VALUES_MAX == USDT_ARGUMENTS_MAX, "a site holds all of a probe's arguments");

int usdt_site_describe(const struct facility *facility, uint32_t index, const char *name,
                       const struct usdt_arguments *arguments, unsigned strings,
                       struct records *records)
{
    struct usdt_site site = {.count = arguments->count};
    for (size_t i = 0; i < arguments->count; i++) {
        const struct usdt_argument *from = &arguments->items[i];
        site.values[i] = (struct usdt_value){
            .displacement = from->displacement,
            .base = from->base,
            .index = from->index,
            .shift = from->shift,
            .scale = from->scale,
            .size = from->size,
            .in_memory = from->in_memory,
            .is_signed = from->is_signed && !from->is_float,
            /* One glob can match probes whose arguments differ. */
            .is_string = strings >> i & 1 && from->size == sizeof(void *) && !from->is_float,
        };
    }
    SCOPED_FD map = pin_open(facility, "usdt_sites");
    int status = map < 0 || bpf_map_update_elem(map, &index, &site, BPF_ANY)
                     ? loader_fail(errno, "cannot describe the probe %s: %m", name)
                     : 0;
    RECORDS_ADD(records, 0, NRM2_MAJOR_MTE, NRM2_MTE_SITE, clock_now(),
                NRM2_VALUES(USDT_FIRST_SITE + index, 0), NRM2_BUFFERS(bytes_of(name), {NULL, 0}));
    return status;
}
