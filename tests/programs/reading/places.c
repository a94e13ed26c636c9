/*
 * Writes address hooks of major code 0x70 for places whose names are certain. The arguments are
 * steps, taken in order; `steps` lists them.
 */
// build: -g -O2
#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <swtrace.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef LANDMARK
#define LANDMARK landmark
#endif

static volatile int sink;

static void report(void *address)
{
    WriteAddressHookEx(0x70, 1, TRACE_ENTRY, address);
}

static __attribute__((noinline)) void LANDMARK(void)
{ /* line of landmark */
    sink = 1;
}

static __attribute__((noinline)) void report_call(void)
{
    report((char *)__builtin_return_address(0) - 1);
    sink++;
}

static inline __attribute__((always_inline)) void innermost(void)
{
    report_call(); /* line of innermost */
    sink++;
}

static inline __attribute__((always_inline)) void middle(void)
{
    innermost();
    sink++;
}

static void outer(const char *unused __attribute__((unused)))
{
    middle();
    sink++;
}

static void own(const char *unused __attribute__((unused)))
{
    report(LANDMARK);
}

static void in_child(const char *unused __attribute__((unused)))
{
    if (!fork()) {
        report(LANDMARK);
        _exit(0);
    }
    wait(NULL);
}

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        errx(1, "%s", dlerror());
    return library;
}

static void in_libc(const char *name)
{
    report(dlsym(load("libc.so.6"), name));
}

static void in_vdso(const char *name)
{
    report(dlsym(load("linux-vdso.so.1"), name));
}

/* The library's `where` returns the address to report. */
static void in_plugin(const char *path)
{
    void *library = load(path);
    report(((void *(*)(void))dlsym(library, "where"))());
    dlclose(library);
}

static void at_address(const char *hex)
{
    report((void *)strtoull(hex, NULL, 16)); /* NOLINT(performance-no-int-to-ptr) */
}

static char *map_code(void *at)
{
    char *code = mmap(at, 4096, PROT_READ | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    if (code == MAP_FAILED)
        err(1, "mmap");
    return code;
}

static void in_jit(const char *folder)
{
    char *code = map_code(NULL), path[256];
    snprintf(path, sizeof path, "%s/perf-%d.map", folder, getpid());
    FILE *map = fopen(path, "w");
    if (!map)
        err(1, "%s", path);
    fprintf(map, "%" PRIxPTR " 40 LazyCompile:*fib app.js:3\n", (uintptr_t)code);
    fclose(map);
    report(code + 16);
}

/* Fills the recorder's log of mappings. */
static void churn(const char *count)
{
    char *code = map_code(NULL);
    for (long i = strtol(count, NULL, 10); i > 0; i--) {
        munmap(code, 4096);
        map_code(code);
        if (i % 200 == 0)
            usleep(5000);
    }
}

/* Prints the landmark's address, and then the process's maps. */
static void print_maps(const char *unused __attribute__((unused)))
{
    printf("%" PRIxPTR "\n", (uintptr_t)LANDMARK);
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; maps && (c = getc(maps)) != EOF;)
        putchar(c);
}

static void pause_for(const char *milliseconds)
{
    usleep(1000 * strtol(milliseconds, NULL, 10));
}

static void remove_file(const char *path)
{
    unlink(path);
}

static const struct step {
    const char *name; /* NAME, or NAME=ARGUMENT */
    void (*take)(const char *argument);
} steps[] = {
    {"own", own},
    {"inlined", outer},
    {"fork", in_child},
    {"libc", in_libc},
    {"vdso", in_vdso},
    {"plugin", in_plugin},
    {"address", at_address},
    {"jit", in_jit},
    {"churn", churn},
    {"maps", print_maps},
    {"pause", pause_for},
    {"remove", remove_file},
    {0},
};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *argument = argv[i];
        const char *name = strsep(&argument, "=");
        const struct step *step = steps;
        while (step->name && strcmp(step->name, name) != 0)
            step++;
        if (!step->name)
            errx(2, "no step %s", name);
        step->take(argument);
    }
    return 0;
}
