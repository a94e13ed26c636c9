// build: -Wl,--build-id=none
/*
 * unidentified [move]: has no build ID, and spins in own_function() for each line of its input.
 * With `move` it first replaces that function's pages with an anonymous copy, as programs do to get
 * huge pages for their code.
 */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define HUGE_PAGE 0x200000

/* Its section is one huge page, which holds no other code. */
void own_function(void);
__asm__(".pushsection movable,\"ax\"\n.subsection 1\n.balign 0x200000\n.popsection");

__attribute__((noinline, section("movable"))) void own_function(void)
{
    for (volatile int i = 0; i < 200000; i++)
        continue;
}

static void move_code(void)
{
    static char copy[HUGE_PAGE];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    char *start = (char *)(uintptr_t)own_function;
    memcpy(copy, start, sizeof copy);
    if (mmap(start, sizeof copy, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
             -1, 0) == MAP_FAILED)
        err(1, "mmap");
    memcpy(start, copy, sizeof copy);
    if (mprotect(start, sizeof copy, PROT_READ | PROT_EXEC))
        err(1, "mprotect");
}

/* By work too, since an emulated machine's clock goes on while its host is busy elsewhere. */
static void spin(void)
{
    int calls = 0;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; calls++ < 200 || clock() < end;)
        own_function();
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        move_code();
    for (char line[16]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);) {
        if (*line == 'q')
            break;
        spin();
    }
    return 0;
}
