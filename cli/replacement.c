#include "cli/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char target[PATH_MAX], partial[PATH_MAX + 16];

static void abandon(int number)
{
    unlink(partial);
    raise(number);
}

static void abandon_on(int number)
{
    struct sigaction action;
    if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_IGN)
        sigaction(number, &(struct sigaction){.sa_handler = abandon, .sa_flags = SA_RESETHAND},
                  NULL);
}

static mode_t usual_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* `old` is NULL for a new file. Returns the descriptor, or -1 with errno. */
static int open_partial(const char *path, const struct stat *old)
{
    /* A symbolic link stays one. */
    if (!realpath(path, target))
        snprintf(target, sizeof target, "%s", path);
    int folder = (int)(basename(target) - target);
    snprintf(partial, sizeof partial, "%.*s.swtrace.XXXXXX", folder, target);
    int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        *partial = 0;
    else
        fchmod(fd, old ? old->st_mode & 0777 : usual_mode());
    return fd;
}

bool replacement_open(struct reading *reading, const char *path)
{
    struct stat old;
    bool exists = !stat(path, &old);
    if (exists && (!S_ISREG(old.st_mode) || reading_is_input(reading, path) || access(path, W_OK)))
        return reading_output_to(reading, path);
    int fd = open_partial(path, exists ? &old : NULL);
    if (fd < 0) {
        reading->failed = cli_fail("cannot write %s: %s", path, strerror(errno));
        return false;
    }
    abandon_on(SIGINT);
    abandon_on(SIGTERM);
    abandon_on(SIGHUP);
    signal(SIGXFSZ, SIG_IGN);
    reading->out_name = path;
    output_open(&reading->out, fd);
    return true;
}

int replacement_close(int status)
{
    if (!*partial)
        return status;
    if (status != STATUS_FAILED && rename(partial, target))
        status = cli_fail("cannot write %s: %s", target, strerror(errno));
    if (status == STATUS_FAILED)
        unlink(partial);
    return status;
}

int replacement_write(const char *path, const char *text)
{
    struct stat old;
    bool exists = !stat(path, &old), regular = !exists || S_ISREG(old.st_mode);
    if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
        return errno;
    int fd = regular ? open_partial(path, exists ? &old : NULL) : open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    /* Only for now: a command that is started later inherits what is ignored. */
    sighandler_t before = signal(SIGXFSZ, SIG_IGN);
    int error = dprintf(fd, "%s", text) < 0 || (regular && fsync(fd)) ? errno : 0;
    signal(SIGXFSZ, before);
    close(fd);
    if (regular && !error && rename(partial, target))
        error = errno;
    if (regular && error)
        unlink(partial);
    *partial = 0;
    return error;
}
