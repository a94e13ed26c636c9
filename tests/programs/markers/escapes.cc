/*
 * escapes jump|throw|tail: main leaves `outer` and `inner` that way 100 times without returning
 * itself, and calls `after` each time. It is built plain and as escapes-instrumented.
 */
#include <csetjmp>

#define TRACED extern "C" __attribute__((noinline))

static std::jmp_buf back;
static volatile int turns, steps;

TRACED void inner(char way)
{
    if (way == 'j')
        std::longjmp(back, 1); // NOLINT(cert-err52-cpp): it is what the program is for
    if (way == 'h')
        throw 1;
    steps = steps + 1;
}

TRACED void outer(char way)
{
    inner(way);
}

TRACED void after()
{
    steps = steps + 1;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    for (; turns < 100; turns = turns + 1) {
        try {
            if (!setjmp(back)) // NOLINT(cert-err52-cpp)
                outer(argv[1][*argv[1] == 't']);
        } catch (int) {
        }
        after();
    }
    return 0;
}
