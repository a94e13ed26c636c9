#include "nrm2/temporary.h"

#include <fcntl.h>

#include "nrm2/util.h"

const char *nrm2_temporary_folder(void)
{
    /* /tmp is often memory, and traces are large. */
    const char *folder = secure_getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

int nrm2_temporary_file(void)
{
    char *path = PATH_OF("%s/nrm2.XXXXXX", nrm2_temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}
