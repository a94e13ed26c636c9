/* Choosing among the names of one function. */
#include <string.h>

#include "elf/internal.h"

/* What glibc and gcc make up for calls from inside a library. */
static bool is_made_up(const char *name)
{
    return !strncmp(name, "__GI_", strlen("__GI_")) || strstr(name, ".localalias");
}

/*
 * Among exported names the shortest is the one that programs call (open, not open64). Among the
 * others, perf takes the longest, and swtrace should agree with perf.
 */
int compare_aliases(const char *a, const char *b, bool exported)
{
    int by_length = COMPARE(strlen(a), strlen(b));
    return COMPARE(is_made_up(a), is_made_up(b))
               ?: COMPARE(strspn(a, "_"), strspn(b, "_"))
               ?: (exported ? by_length : -by_length) ?: strcmp(a, b);
}
