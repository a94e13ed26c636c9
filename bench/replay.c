/*
 * replay FACILITY CPU: copies what BPF has written on the first CPU since the last call into the
 * lanes of CPU and all after it, as if each had done the same work. The drain must be stopped.
 */
#include <err.h>
#include <string.h>

#include "loader/lanes/ring.h"

static void mirror(const struct ring *from, const struct ring *to)
{
    uint64_t stride = lane_stride(from->section_size), head = ring_head(from);
    for (uint64_t section = lane_section(ring_head(to)); section <= lane_section(head); section++)
        memcpy(to->slots + section % to->count * stride,
               from->slots + section % from->count * stride, stride);
    to->lane->head = head;
}

int main(int argc, char **argv)
{
    struct facility *facility;
    if (argc != 3 || facility_open(argv[1], &facility))
        errx(1, "%s", argc == 3 ? loader_error() : "arguments: FACILITY CPU");
    for (uint32_t cpu = strtoul(argv[2], NULL, 10); cpu < facility->state->geometry.cpus; cpu++) {
        const enum lane_kind kinds[] = {LANE_KERNEL, LANE_RAW};
        for (size_t i = 0; i < 2; i++) {
            struct ring from = ring_of(facility, kinds[i], 0),
                        to = ring_of(facility, kinds[i], cpu);
            mirror(&from, &to);
        }
    }
    facility_close(facility);
    return 0;
}
