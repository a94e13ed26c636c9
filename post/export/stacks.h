/* A profile in the formats of other tools. Each returns false without memory. */
#pragma once

#include "post/decode/kernel_hooks.h"
#include "post/model/profile.h"

struct stacks_export {
    struct output *out;
    const struct profile *profile;
    struct translator *translator;
    const struct kernel_names *kernel;
    const struct nrm2_info *info;
    uint64_t from, to; /* the time that the profile covers */
    bool off_cpu;      /* the profile is from blocked.h */
    bool inlined;      /* folded stacks have frames for inlined functions, as pprof always has */
};

bool folded_write(const struct stacks_export *export);
bool pprof_write(const struct stacks_export *export);
