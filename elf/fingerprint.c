#include "elf/fingerprint.h"

#include <lzma.h>

#include "elf/internal.h"

#define SAMPLE_SIZE 4096
#define SAMPLES 32

uint64_t binary_fingerprint(struct binary *binary)
{
    struct stat file = {0};
    binary_status(binary, &file);
    const uint64_t stamp[] = {binary->size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
    uint64_t hash = lzma_crc64((const uint8_t *)stamp, sizeof stamp, 0);

    /* The first sample has the file's headers, and the last one its table of sections. */
    uint8_t sample[SAMPLE_SIZE];
    size_t size = binary->size < sizeof sample ? binary->size : sizeof sample;
    uint64_t steps = binary->size / size < SAMPLES ? binary->size / size : SAMPLES - 1;
    for (uint64_t i = 0; i <= steps; i++) {
        if (binary_read(binary, (binary->size - size) * i / steps, sample, size))
            hash = lzma_crc64(sample, size, hash);
    }
    return hash | 1ull << 63;
}
