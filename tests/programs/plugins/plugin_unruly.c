/* A plug-in for unruly.c. It writes hooks when asked to, and as it is loaded and unloaded. */
#include "tests/programs/faults/ledger.h"

void plugin_write(struct account *account, uint64_t count)
{
    write_hooks(account, count);
}

static __attribute__((constructor, destructor)) void coming_or_going(void)
{
    write_hooks(open_account(), 20);
}
