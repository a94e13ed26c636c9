/*
 * Fires a guarded USDT probe at two sites, 30 times in all, and says what its semaphore is. Given
 * an argument, it does so again for each line of input. tests/probes/linkers.bats builds it in
 * other ways.
 */
// build: -fuse-ld=lld
#define _SDT_HAS_SEMAPHORES 1 // NOLINT(*-reserved-identifier,cert-dcl*)
#include <stdio.h>
#include <sys/sdt.h>

#ifndef SEMAPHORE_SECTION
#define SEMAPHORE_SECTION ".probes"
#endif

volatile unsigned short door_open_semaphore __attribute__((section(SEMAPHORE_SECTION)));
volatile unsigned short door_unused_semaphore __attribute__((section(SEMAPHORE_SECTION)));

/* A linker that collects unused sections discards this site, and keeps its note. */
__attribute__((visibility("hidden"))) void never_called(int number);
void never_called(int number)
{
    if (door_unused_semaphore)
        DTRACE_PROBE1(door, unused, number);
}

int main(int argc, char **argv)
{
    (void)argv;
    do {
        for (int i = 0; i < 15; i++) {
            if (door_open_semaphore)
                DTRACE_PROBE1(door, open, i);
            if (door_open_semaphore)
                DTRACE_PROBE1(door, open, -i);
        }
        puts(door_open_semaphore ? "raised" : "zero");
        fflush(stdout);
    } while (argc > 1 && getchar() == '\n');
    return 0;
}
