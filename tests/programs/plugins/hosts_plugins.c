/*
 * hosts_plugins MODE COUNT FILE...
 * Has no markers of its own. Opens every FILE that is a copy of plugin_thread_data.c, and aborts if
 * one of their markers allocates. Before them may come copies of plugin_static_tls.c, named
 * ./filler*, of which the last must find no room. Each batch below is 20 numbered hooks.
 *
 *   each    COUNT batches from each plug-in
 *   crowd   COUNT threads at once. Each writes a batch in a signal handler, then one in an interval
 *   relay   COUNT threads in turn, on the same stack. Each writes a batch in an interval
 *   roam    the same, each on another stack. Prints by how many KB the address space grew
 *   fork    a batch in an interval, which COUNT children end too, after a batch of their own
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define BATCH 20
#define MOST_AT_ONCE 4096
#define STACK_SIZE (64 << 10)

static void (*plugin_write)(uint64_t *, long), (*plugin_begin)(void), (*plugin_end)(void);
static __thread uint64_t counter;
static __thread volatile int in_marker;
static pthread_barrier_t everybody;

void *__libc_malloc(size_t size); // NOLINT(bugprone-reserved-identifier)

void *malloc(size_t size)
{
    if (in_marker)
        abort();
    return __libc_malloc(size);
}

static void write_batch(int unused)
{
    (void)unused;
    in_marker = 1;
    plugin_write(&counter, BATCH);
    in_marker = 0;
}

static void *write_in_interval(void *unused)
{
    plugin_begin();
    write_batch(0);
    plugin_end();
    return unused;
}

static void *join_crowd(void *unused)
{
    raise(SIGUSR1);
    pthread_barrier_wait(&everybody);
    return write_in_interval(unused);
}

/* With `stack` NULL, libc chooses it. */
static pthread_t start(void *(*work)(void *), char *stack)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack)
        pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    else
        pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (pthread_create(&thread, &attributes, work, NULL))
        abort();
    return thread;
}

static void crowd(int count)
{
    static pthread_t threads[MOST_AT_ONCE];
    signal(SIGUSR1, write_batch);
    pthread_barrier_init(&everybody, NULL, count);
    for (int i = 0; i < count; i++)
        threads[i] = start(join_crowd, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static long address_space_kb(void)
{
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(text, sizeof text, file))
        abort();
    fclose(file);
    return strtol(text, NULL, 10) * (getpagesize() / 1024);
}

static void roam(int count)
{
    const size_t step = 128;
    char *stacks = mmap(NULL, STACK_SIZE + count * step, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long before = address_space_kb();
    for (int i = 0; i < count; i++)
        pthread_join(start(write_in_interval, stacks + i * step), NULL);
    printf("%ld\n", address_space_kb() - before);
}

static void fork_in_interval(int count)
{
    plugin_begin();
    for (int i = 0; i < count; i++) {
        write_batch(0);
        if (!fork()) {
            counter = 0;
            write_batch(0);
            plugin_end();
            exit(0);
        }
        wait(NULL);
    }
    plugin_end();
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    const char *mode = argv[1];
    int count = (int)strtol(argv[2], NULL, 10), room_left = 0;
    for (int i = 3; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        if (!strncmp(argv[i], "./filler", strlen("./filler"))) {
            room_left = plugin != NULL;
            continue;
        }
        if (!plugin || room_left) {
            fprintf(stderr, "%s\n", plugin ? "the fillers have left room" : dlerror());
            return 1;
        }
        plugin_write = dlsym(plugin, "plugin_write");
        plugin_begin = dlsym(plugin, "plugin_begin");
        plugin_end = dlsym(plugin, "plugin_end");
        for (int batch = 0; batch < count && !strcmp(mode, "each"); batch++)
            write_batch(0);
    }
    if (!strcmp(mode, "crowd"))
        crowd(count);
    for (int i = 0; i < count && !strcmp(mode, "relay"); i++)
        pthread_join(start(write_in_interval, NULL), NULL);
    if (!strcmp(mode, "roam"))
        roam(count);
    if (!strcmp(mode, "fork"))
        fork_in_interval(count);
    return 0;
}
