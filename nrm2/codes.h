/* The names of major codes, for every command that reads or prints one. */
#pragma once

#include <stdbool.h>

#include "nrm2/format.h"

/* What `record` takes without -e. */
#define DEFAULT_EVENTS "user,mark,pthread,function,sched,tprof"

struct nrm2_majors {
    bool has[NRM2_MAJORS];
};

/* NULL for a code without a name, such as an application's. */
const char *nrm2_major_name(unsigned major);

/*
 * Adds the codes that `word` stands for: a number from 1 to 255 in decimal or with 0x, a name in
 * any letter case, `user` or `all`. Returns false when it is none of these.
 */
bool nrm2_majors_add(struct nrm2_majors *set, const char *word);

/* The one code that `word` stands for; 0 if it stands for none, or for several. */
unsigned nrm2_one_major(const char *word);

const char *nrm2_mode_name(enum nrm2_mode mode);

/* Why a hook was refused, to follow "refused: ". */
const char *nrm2_refusal_text(enum nrm2_refusal refusal);
