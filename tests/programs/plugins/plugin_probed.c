/* A library with no markers, for `probed` to load. */
int plugin_work(int value);

int plugin_work(int value)
{
    return value + 1;
}

__attribute__((constructor)) static void plugin_start(void)
{
    __asm__ volatile("");
}
