/* Maps executable memory that has no file, as a JIT compiler does, and stops. */
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

int main(void)
{
    return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
               MAP_FAILED ||
           raise(SIGSTOP);
}
