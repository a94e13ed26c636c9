/*
 * blind_spot PROGRAM SLEEPS
 * Stands in for a kernel that does not report dispatches. It attaches the pinned BPF program while
 * it sleeps once, then sleeps that often without it, and once more with it.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

static void sleep_in_sight(int program)
{
    int link = bpf_raw_tracepoint_open(NULL, program);
    if (link < 0)
        err(1, "cannot attach");
    usleep(20000);
    close(link);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int program = bpf_obj_get(argv[1]);
    sleep_in_sight(program);
    for (long i = strtol(argv[2], NULL, 10); i > 0; i--)
        usleep(20000);
    sleep_in_sight(program);
    return 0;
}
