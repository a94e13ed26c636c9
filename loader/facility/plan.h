/* From what was asked for, and what this process may do, to the facility that can be made. */
#ifndef LOADER_FACILITY_PLAN_H
#define LOADER_FACILITY_PLAN_H

#include "bpf/layout.h"
#include "loader/facility/facility.h"

struct blueprint {
    struct facility_settings settings; /* with the sizes rounded, and without what is left out */
    struct geometry geometry;
    enum power power;
    bool shares; /* applications come in through the file of bpf/shared.h, not through the trap */
    char left_out[FACILITY_LEFT_OUT_MAX];
};

/* `most` caps the power that it uses. */
int blueprint_make(const struct facility_settings *settings, enum power most,
                   struct blueprint *plan);

/* Shrinks the lanes until the shared file fits well into the `room` bytes that `folder` has. */
int blueprint_fit(struct blueprint *plan, uint64_t room, const char *folder);

#endif
