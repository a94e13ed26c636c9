/* A plug-in for marks.c. Its sites are the first of its copy of the library, if it has its own. */
#include <swtrace.h>

void plugin_mark(void)
{
    SWTRACE_SPAN("plug-in");
    SWTRACE_COUNTER("loaded", 1);
}
