/*
 * XXH3 once more, compiled for AVX2, which halves its cost. xxHash picks its vector code by a
 * macro.
 */
#include "nrm2/writer.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define XXH_INLINE_ALL
#define XXH_VECTOR 2 /* XXH_AVX2 */
#include <xxhash.h>

uint64_t nrm2_checksum_avx2(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
