/*
 * loads_plugins FILE...
 * Has no markers of its own. Opens each plug-in, lets it write 1,000 hooks and closes it, which
 * writes one more.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static uint64_t counter;
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        void (*write_hooks)(uint64_t *, long) = plugin ? dlsym(plugin, "plugin_write") : NULL;
        if (!write_hooks) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        write_hooks(&counter, 1000);
        dlclose(plugin);
        /* After a switch the kernel reads the last restartable sequence, so that must be mapped. */
        usleep(1);
    }
    return 0;
}
