/* From what was asked for, and what this process may do, to the facility that can be made. */
#pragma once

#include "loader/facility/state.h"

struct facility_plan {
    struct facility_settings settings; /* with the sizes rounded, and without what is left out */
    struct geometry geometry;
    struct traits traits;
    enum power power;
    bool shares; /* applications come in through the file of bpf/shared.h, not through the trap */
    char left_out[FACILITY_LEFT_OUT_MAX];
};

/* The plan uses no more privilege than `most`. */
int facility_plan_make(const struct facility_settings *settings, enum power most,
                       struct facility_plan *plan);

/* Shrinks the lanes until the shared file fits well into the `room` bytes that `folder` has. */
int facility_plan_fit(struct facility_plan *plan, uint64_t room, const char *folder);
