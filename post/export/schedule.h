/* The part of a timeline that comes from the model of states: threads' states, and the CPUs. */
#pragma once

#include "post/export/tracks.h"
#include "post/model/selection.h"
#include "post/model/states.h"

/* Set the first group of members, and zero the rest. An unopened schedule writes nothing. */
struct schedule {
    struct tracks *tracks;
    const struct selection *selection;
    struct translator *const *translator;
    uint64_t from;

    struct states *states; /* the caller gives it the hooks */
    bool lacks_sched;      /* set on closing */
    enum nrm2_arch arch;
    struct last_runner {
        struct runner runner;
        uint32_t task_state;
        uint64_t until; /* 0 before the CPU's first slice */
    } * cpus;
};

void schedule_open(struct schedule *schedule, const struct nrm2_trace *trace);

/* Takes a `sched` hook that `states` has seen. */
void schedule_note(struct schedule *schedule, const struct nrm2_hook *hook);

void schedule_close(struct schedule *schedule, uint64_t time);
