/*
 * Keeps back the end of a span whose begin found the gate closed. The library does so itself on the
 * direct lane, but through the trap it cannot see the gate.
 */
#include "bpf/common.h"

MAP(LRU_HASH, 0, 1024, 8, sizeof(struct nest)) unseen_spans SEC(".maps");

/* Returns whether to record a hook of `mark` or `pthread`. */
__noinline int span_passes(uint64_t ids, uint32_t minor, uint32_t open)
{
    uint32_t kind = nrm2_mark_kind(minor);
    if (kind != NRM2_MARK_SPAN && kind != NRM2_MARK_BEGIN)
        return open != 0;
    /* By site where both ends have one, so that a span that longjmp has left upsets no other. */
    uint64_t key = ids << 32 | (kind == NRM2_MARK_SPAN ? nrm2_site(minor) : 0);
    struct nest *nest = bpf_map_lookup_elem(&unseen_spans, &key);
    if (!(minor & NRM2_MINOR_EXIT)) {
        if (nest)
            nest_push(nest, open);
        else if (!open)
            bpf_map_update_elem(&unseen_spans, &key, &(struct nest){1, 1}, BPF_ANY);
    } else if (nest) {
        open = nest_pop(nest) && open;
        if (!nest->depth)
            bpf_map_delete_elem(&unseen_spans, &key);
    }
    return open != 0;
}
