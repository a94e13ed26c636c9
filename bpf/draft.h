/* A scheduler hook that is put together step by step, because its size is not known beforehand. */
#pragma once

#include "bpf/common.h"

#define DRAFT_VALUES 8
#define DRAFT_NAME_MAX 256

/* Each CPU needs one of each: the kernel never runs a program within itself, and counts that. */
enum draft_use {
    DRAFT_DISPATCH,
    DRAFT_WAKEUP,
    DRAFT_OF_WAITER,
    DRAFT_USES
};

struct draft {
    uint32_t minor, count;
    uint32_t object; /* where among the values the nrm2_object starts */
    uint32_t start; /* of the text, which ends at OBJECT_TEXT_MAX since a path is found backwards */
    uint64_t values[DRAFT_VALUES];

    /* The call in which the thread blocks. */
    uint64_t arguments[3];
    uint32_t waits, ports; /* enum nrm2_call_wait; nrm2_ports() of the object, or 0 */

    char name[DRAFT_NAME_MAX];
    char text[2 * OBJECT_TEXT_MAX]; /* the second half is for the verifier */
};

MAP(PERCPU_ARRAY, 0, DRAFT_USES, 4, sizeof(struct draft)) drafts __weak SEC(".maps");

/* The caller sets the first `count` values. */
static __always_inline struct draft *draft_start(enum draft_use use, uint32_t minor, uint32_t count)
{
    struct draft *hook = array_at(&drafts, use);
    if (hook) {
        hook->minor = minor;
        hook->count = hook->object = count;
        hook->start = OBJECT_TEXT_MAX;
        hook->ports = 0;
    }
    return hook;
}

static __always_inline uint32_t draft_text_size(const struct draft *hook)
{
    return (OBJECT_TEXT_MAX - hook->start) % OBJECT_TEXT_MAX;
}

static __always_inline uint32_t draft_length(const struct draft *hook)
{
    uint32_t text = draft_text_size(hook);
    return NRM2_HOOK_HEADER + 8 * hook->count + (text ? 16 + nrm2_padded(text) : 0);
}

/* Each puts something before the text. If that does not fit, they put "..." and return 0. */
int draft_prepend(struct draft *hook, uint32_t size); /* the first bytes of `name` */
int draft_prepend_name(struct draft *hook, uint64_t kernel_string, uint32_t with_slash);

/* Stores the hook in room that was claimed for draft_length(), and commits that. */
int draft_commit(const struct draft *hook, const struct claim *claim);

/* For a hook of a thread that is not running, which therefore has no metrics. */
static __always_inline void draft_write_for(const struct draft *hook, uint64_t ids)
{
    struct claim claim = {0};
    if (lane_claim(&claim, LANE_KERNEL, ids, draft_length(hook)))
        draft_commit(hook, &claim);
}

static __always_inline void draft_write(const struct draft *hook, uint64_t ids)
{
    struct claim claim = {0};
    if (claim_hook(&claim, LANE_KERNEL, ids, NRM2_MAJOR_SCHED, draft_length(hook)))
        draft_commit(hook, &claim);
}
