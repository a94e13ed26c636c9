/* A program that writes one span. bench.mk also builds it with the archive, and without markers. */
#include <swtrace.h>

int main(void)
{
    SWTRACE_SPAN("main");
    return 0;
}
