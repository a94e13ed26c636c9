/* How a trace identifies a mapped file, and the recorder's links to the files it keeps open. */
#pragma once

#include "elf/binary.h"

/* In the facility's folder. Each link is named by file_id_text(). */
#define BINARIES_FOLDER "binaries"
#define FILE_ID_TEXT_SIZE (2 * BINARY_BUILD_ID_MAX + 1)

/* Unused bytes are zero, so memcmp() can compare IDs. */
struct file_id {
    uint8_t build_id[BINARY_BUILD_ID_MAX];
    size_t build_id_size;
    uint64_t fingerprint; /* without a build ID: elf/fingerprint.h's, or NRM2_FINGERPRINT_UNKNOWN */
};

struct file_id file_id_of(struct binary *binary);

/* From the parts that a trace has. A build ID that is too long is cut. */
struct file_id file_id_make(const void *build_id, size_t size, uint64_t fingerprint);

/* Fills `text`, and returns it. */
char *file_id_text(const struct file_id *id, char text[FILE_ID_TEXT_SIZE]);

/* The binary that the folder's recorder has open, or NULL. ESTALE if the file has changed. */
struct binary *file_id_open_cached(const struct file_id *id, const char *facility_folder);
