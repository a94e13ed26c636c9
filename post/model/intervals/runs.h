/* The hooks that runs.c and summaries.c take straight from the file's bytes. */
#pragma once

#include "nrm2/reader/run.h"
#include "post/model/intervals/frame.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

#define SHAPE(major, values) \
    ((uint32_t)nrm2_word(NRM2_HOOK_HEADER + 8 * (values), NRM2_TYPE_VALUES, major, 0))
#define LONGEST_HOOK 4 /* words */
#define SPAN_BITS ((uint64_t)(NRM2_MINOR_EXIT | ((1u << NRM2_SITE_BITS) - 1)) << 32)
#define FUNCTION_BITS ((uint64_t)NRM2_FUNCTION_EXIT << 32)

/* Whether `word` starts a hook of that kind. One cheap test serves entries and exits. */
static inline bool has_shape(uint64_t word, enum interval_kind kind)
{
    if (kind == KIND_SPAN)
        return (word & ~SPAN_BITS) == SHAPE(NRM2_MAJOR_MARK, 0);
    return !((word - SHAPE(NRM2_MAJOR_FUNCTION, 1)) & ~(FUNCTION_BITS | 8));
}

/*
 * The hook after `at`, or NULL unless it is of the same kind. A hook is taken only once the next is
 * known not to be its companion.
 */
static ALWAYS_INLINE const uint64_t *hook_after(const struct nrm2_run *run, const uint64_t *at,
                                                enum interval_kind kind)
{
    if (unlikely(run->end - at < 2 * LONGEST_HOOK))
        return NULL;
    const uint64_t *next = at + (kind == KIND_SPAN ? 2 : nrm2_word_length(at[0]) / 8);
    if (unlikely(!has_shape(next[0], kind) || next[1] < at[1] || next[1] >= run->limit ||
                 (next[1] >= run->alone && next[1] - at[1] > NRM2_RUN_STEP)))
        return NULL;
    return next;
}

static ALWAYS_INLINE uint64_t hook_ends(const uint64_t *at, enum interval_kind kind)
{
    return kind == KIND_SPAN ? at[0] >> 63 : (at[0] & FUNCTION_BITS) != 0;
}

static ALWAYS_INLINE uint64_t hook_key(const uint64_t *at, enum interval_kind kind)
{
    return key_of(kind, kind == KIND_SPAN ? nrm2_site(nrm2_word_minor(at[0])) : at[2]);
}

static ALWAYS_INLINE void enter(struct intervals *model, struct thread_stack *thread,
                                const struct nrm2_run *run, const struct recent_origin *recent,
                                uint64_t position, uint64_t time)
{
    struct interval *frame = push(model, thread, recent->origin, recent->name_id, time);
    if (unlikely(!frame))
        return;
    frame->key = recent->code;
    frame->position = position;
    frame->serial = ++model->serial;
    frame->lane = run->lane;
    frame->loose = false;
    frame->selected = thread->selected & recent->selected;
    announce(model, frame);
}

/* summaries.c: moves `run->at` on as far as it can, which may be not at all. */
void summaries_take(struct intervals *model, struct thread_stack *thread, struct nrm2_run *run,
                    enum interval_kind kind);
