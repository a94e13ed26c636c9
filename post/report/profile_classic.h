/* tprof.out: the profile in Performance Inspector's eight views, which users' scripts parse. */
#pragma once

#include "post/decode/kernel_hooks.h"
#include "post/model/profile.h"

struct classic_options {
    double clip;  /* leaves out rows below this percentage of all ticks */
    bool offsets; /* adds a level under each symbol */
};

/* False without memory. */
bool profile_print_classic(struct output *out, const struct classic_options *options,
                           const struct profile *profile, const struct nrm2_info *info,
                           const struct kernel_names *kernel);
