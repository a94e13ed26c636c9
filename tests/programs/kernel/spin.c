/* spin MILLISECONDS: uses that much processor time. */
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
    clock_t end = argc > 1 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0;
    while (clock() < end) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
    return 0;
}
