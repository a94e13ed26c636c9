/*
 * libFuzzer's entry points, and the fence around an input. Traces name files, so while one is read
 * every path stands for its last component in the folder `work`, beside the fuzzers' `bin`.
 * mk/fuzz.mk has the linker send open(), stat(), lstat(), exit() and cli_need() here.
 */
#include "tests/fuzz/harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_DESCRIPTORS "/proc/self/fd/"

#define MOST_KEPT (1 << 16)

int __sanitizer_get_ownership(const volatile void *memory); /* gcc, which lints, lacks its header */
void *__real_cli_need(void *memory);
_Noreturn void __real_exit(int status);

struct scratch messages;
char work_folder[PATH_MAX + 8];
const char *(*redirect_path)(const char *path);

static jmp_buf *way_out;
static void *kept[MOST_KEPT];
static size_t kept_count;
static int folder;
static _Thread_local bool fenced;

void finding(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

static const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return strcmp(name, "..") != 0 ? name : ".";
}

int __wrap_open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (fenced && redirect_path)
        return openat(AT_FDCWD, redirect_path(path), flags, mode);
    /* A path from a trace is first opened with O_PATH, and then again through that descriptor. */
    if (!fenced || (!(flags & O_PATH) && !strncmp(path, OWN_DESCRIPTORS, strlen(OWN_DESCRIPTORS))))
        return openat(AT_FDCWD, path, flags, mode);
    return openat(folder, last_component(path), flags | O_NOFOLLOW, mode);
}

int __wrap_lstat(const char *path, struct stat *status)
{
    if (fenced && redirect_path)
        return fstatat(AT_FDCWD, redirect_path(path), status, AT_SYMLINK_NOFOLLOW);
    return fstatat(fenced ? folder : AT_FDCWD, fenced ? last_component(path) : path, status,
                   AT_SYMLINK_NOFOLLOW);
}

int __wrap_stat(const char *path, struct stat *status)
{
    if (fenced && redirect_path)
        return fstatat(AT_FDCWD, redirect_path(path), status, 0);
    return fenced ? __wrap_lstat(path, status) : fstatat(AT_FDCWD, path, status, 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type;
    return place->level ? remove(path) : 0;
}

void enter_empty_folder(const char *name)
{
    mkdirat(folder, name, 0755);
    REQUIRE(!fchdir(folder) && !chdir(name));
    REQUIRE(!nftw(".", remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

void write_file(const char *path, const void *data, size_t size)
{
    int fd = openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size && !close(fd));
}

void scratch_fill(struct scratch *scratch, const void *data, size_t size)
{
    if (!*scratch->path) {
        scratch->fd = memfd_create("scratch", MFD_CLOEXEC);
        snprintf(scratch->path, sizeof scratch->path, OWN_DESCRIPTORS "%d", scratch->fd);
    }
    REQUIRE(!ftruncate(scratch->fd, 0) && !lseek(scratch->fd, 0, SEEK_SET));
    REQUIRE(pwrite(scratch->fd, data, size, 0) == (ssize_t)size);
}

size_t scratch_size(const struct scratch *scratch)
{
    return lseek(scratch->fd, 0, SEEK_END);
}

void require_text(const struct scratch *scratch)
{
    static const char controls[] = {0, '\a', '\b', '\033', '\177'};
    size_t size = scratch_size(scratch);
    if (!size)
        return;
    void *text = mmap(NULL, size, PROT_READ, MAP_SHARED, scratch->fd, 0);
    REQUIRE(text != MAP_FAILED);
    for (size_t i = 0; i < sizeof controls; i++)
        REQUIRE(!memchr(text, controls[i], size));
    munmap(text, size);
}

/* A command leaves this memory to its exit. */
void *__wrap_cli_need(void *memory)
{
    REQUIRE(kept_count < MOST_KEPT);
    return kept[kept_count++] = __real_cli_need(memory);
}

void __wrap_exit(int status)
{
    if (way_out)
        longjmp(*way_out, 1);
    __real_exit(status);
}

bool attempt(void (*function)(void *context), void *context)
{
    static FILE *said;
    scratch_fill(&messages, "", 0);
    REQUIRE(said || (said = fdopen(messages.fd, "w")));
    /* Descriptor 2 stays with libFuzzer and the sanitizers. */
    FILE *own = stderr;
    stderr = said;
    jmp_buf exited;
    volatile bool returned = false;
    way_out = &exited;
    if (!setjmp(exited)) {
        function(context);
        returned = true;
    }
    way_out = NULL;
    stderr = own;
    fflush(said);
    REQUIRE(returned || scratch_size(&messages));
    return returned;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    char program[PATH_MAX];
    REQUIRE(realpath("/proc/self/exe", program));
    snprintf(work_folder, sizeof work_folder, "%s/work", dirname(dirname(program)));
    mkdir(work_folder, 0755);
    folder = openat(AT_FDCWD, work_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(folder >= 0);
    setenv("TMPDIR", work_folder, true);
    setenv("SWTRACE_DIR", work_folder, true);
    unsetenv("DEBUGINFOD_URLS");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *copy = malloc(size);
    REQUIRE(copy);
    memcpy(copy, data, size);
    /* libFuzzer's own paths may be relative. */
    int start = openat(AT_FDCWD, ".", O_PATH | O_CLOEXEC);
    fenced = true;
    fuzz(copy, size);
    fenced = false;
    REQUIRE(!fchdir(start) && !close(start));
    free(copy);
    /* The sanitizer's quarantine keeps a freed address from being used again so soon. */
    while (kept_count) {
        if (__sanitizer_get_ownership(kept[--kept_count]))
            free(kept[kept_count]);
    }
    return 0;
}
