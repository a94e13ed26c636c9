/* A plug-in that takes a little of glibc's reserve of static thread-local storage. */
static __thread char taken[64] __attribute__((tls_model("initial-exec")));

char *plugin_storage(void)
{
    return taken;
}
