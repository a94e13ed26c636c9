/* The list of hooks, one row each, that `dump` and `post -show` print. */
#pragma once

#include "names/threads.h"
#include "post/decode/kernel_hooks.h"
#include "post/model/sites.h"
#include "post/text/rows.h"

#define MEMOS 256

/* Cells as they were printed, since most rows repeat the thread and the name of an earlier one. */
struct memo {
    uint64_t key[2];
    uint64_t generation;
    uint32_t length, cells;
    char text[64];
};

struct listing {
    struct rows rows;
    const struct threads *threads;
    const struct kernel_names *kernel;
    struct translator *translator; /* the caller sets it before adding a hook */
    const struct sites *sites;     /* the caller sets this too */
    uint64_t start_time;
    uint64_t generation; /* the caller steps it when a name in those tables may have changed */
    struct memo thread_memos[MEMOS], name_memos[MEMOS];
};

void listing_open(struct listing *listing, struct output *out, enum row_format format,
                  const struct nrm2_info *info, const struct threads *threads,
                  const struct kernel_names *kernel);
void listing_add(struct listing *listing, const struct nrm2_hook *hook);

/* The cells HOOK and DETAILS alone, which do not need `rows`. `site` is the hook's, or NULL. */
struct nrm2_buffer listing_name(const struct listing *listing, char name[HOOK_NAME_SIZE],
                                const struct site *site, const struct nrm2_hook *hook);
void listing_describe(const struct listing *listing, struct output *out, const struct site *site,
                      const struct nrm2_hook *hook);

/* The unit of the file's times, and the speed of its CPU, each to follow a label. */
void describe_time_unit(struct output *out, const struct nrm2_info *info);
void describe_cycles(struct output *out, const struct nrm2_info *info);
