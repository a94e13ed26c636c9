#include "names/file_id.h"

#include <inttypes.h>

#include "elf/fingerprint.h"
#include "elf/search.h"
#include "nrm2/util.h"

struct file_id file_id_make(const void *build_id, size_t size, uint64_t fingerprint)
{
    struct file_id id = {.build_id_size = size < sizeof id.build_id ? size : sizeof id.build_id,
                         .fingerprint = size ? 0 : fingerprint};
    if (size)
        memcpy(id.build_id, build_id, id.build_id_size);
    return id;
}

struct file_id file_id_of(struct binary *binary)
{
    const uint8_t *build_id;
    size_t size = binary_build_id(binary, &build_id);
    return file_id_make(build_id, size, size ? 0 : binary_fingerprint(binary));
}

char *file_id_text(const struct file_id *id, char text[FILE_ID_TEXT_SIZE])
{
    snprintf(text, FILE_ID_TEXT_SIZE, "fingerprint-%" PRIx64, id->fingerprint);
    for (size_t i = 0; i < id->build_id_size; i++)
        snprintf(text + 2 * i, 3, "%02x", id->build_id[i]);
    return text;
}

struct binary *file_id_open_cached(const struct file_id *id, const char *facility_folder)
{
    const char *path = PATH_OF("%s/" BINARIES_FOLDER "/%s", facility_folder,
                               file_id_text(id, (char[FILE_ID_TEXT_SIZE]){0}));
    struct binary *binary = binary_open(open_regular_file(NULL, path));
    if (!binary)
        return NULL;
    struct file_id found = file_id_of(binary);
    if (!memcmp(&found, id, sizeof found))
        return binary;
    binary_close(binary);
    errno = ESTALE;
    return NULL;
}
