#include "loader/common/error.h"

#include <sys/resource.h>

static __thread char message[LOADER_ERROR_MAX];

const char *loader_error(void)
{
    return message;
}

/* Any call can run out of descriptors, so the remedy is added here. */
static void add_remedy(char *text, size_t size, int code)
{
    struct rlimit files;
    size_t used = strlen(text);
    if (code == EMFILE && !getrlimit(RLIMIT_NOFILE, &files))
        snprintf(text + used, size - used, "; raise the limit of %llu with 'ulimit -n'",
                 (unsigned long long)files.rlim_cur);
    else if (code == ENFILE)
        snprintf(text + used, size - used, "; raise fs.file-max");
}

int(loader_fail)(int code, const char *format, ...)
{
    /* The old message may be one of the arguments. */
    char text[sizeof message];
    errno = code;
    FORMAT_ARGUMENTS(text, sizeof text, format);
    const char *cause = strstr(format, "%m");
    if (cause && !cause[2])
        add_remedy(text, sizeof text, code);
    memcpy(message, text, sizeof message);
    return code > 0 ? -code : -EIO;
}
