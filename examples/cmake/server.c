/* Of a hundred requests, one sleeps for 200 ms. CMakeLists.txt says how to build and record it. */
#include <swtrace.h>
#include <unistd.h>

static void handle(int request)
{
    SWTRACE_SPAN("request");
    if (request == 42)
        usleep(200 * 1000);
}

int main(void)
{
    for (int request = 0; request < 100; request++)
        handle(request);
    return 0;
}
