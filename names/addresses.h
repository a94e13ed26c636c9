/* Which addresses a hook has, for the loader that keeps their names and the reports that ask. */
#pragma once

#include "nrm2/format.h"
#include "nrm2/nrm2.h"

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

static inline bool major_has_address(uint32_t major)
{
    return major == NRM2_MAJOR_FUNCTION || major == NRM2_MAJOR_TPROF || major == NRM2_MAJOR_FAULT;
}

/* The index of the value with the hook's address, or -1. The hook may have fewer values. */
static inline int address_value(uint32_t major, uint32_t minor, bool is_address_hook)
{
    if (is_address_hook || major == NRM2_MAJOR_FUNCTION)
        return 0;
    if (major == NRM2_MAJOR_TPROF)
        return minor == NRM2_TPROF_KERNEL || minor == NRM2_TPROF_USER ? 2 : -1;
    return major == NRM2_MAJOR_FAULT ? 1 : -1;
}

/* The innermost frame of the kernel, and of the program, was interrupted. The others made calls. */
static inline size_t stack_addresses(const struct nrm2_buffer *stack, size_t kernel_frames,
                                     uint64_t addresses[NRM2_MAX_FRAMES])
{
    size_t count = nrm2_decode_stack(stack, addresses, NRM2_MAX_FRAMES);
    for (size_t i = 1; i < count; i++)
        addresses[i] -= i != kernel_frames;
    return count;
}
