/* The hooks that belong to the hook before them: its metrics, its stack and its caller. */
#include "nrm2/reader/reader.h"

enum nrm2_companion nrm2_companion_kind(uint64_t word)
{
    if (nrm2_word_major(word) == NRM2_MAJOR_METRICS)
        return NRM2_COMPANION_METRICS;
    if (nrm2_word_major(word) != NRM2_MAJOR_BOOK)
        return NRM2_COMPANION_NONE;
    return nrm2_word_minor(word) == NRM2_BOOK_STACK    ? NRM2_COMPANION_STACK
           : nrm2_word_minor(word) == NRM2_BOOK_CALLER ? NRM2_COMPANION_CALLER
                                                       : NRM2_COMPANION_NONE;
}

static bool take_metrics(struct nrm2_hook *hook, const struct nrm2_hook *metrics, uint32_t version)
{
    uint32_t count = metrics->value_count, mask = nrm2_word_minor(*metrics->raw);
    /* The mask is swtrace's use of the minor code. */
    if (!version && count <= 32)
        mask = (1ull << count) - 1;
    if ((uint32_t)__builtin_popcount(mask) != count)
        return false;
    hook->metric_mask = mask;
    hook->metric_count = count;
    hook->metrics = metrics->values;
    return true;
}

static bool take_stack(struct nrm2_hook *hook, const struct nrm2_hook *stack,
                       const struct nrm2_buffer *buffer)
{
    if (stack->value_count < 2 || !stack->buffer_count)
        return false;
    const unsigned char *bytes = buffer->data;
    uint32_t frames = 0;
    for (size_t i = 0; i < buffer->size; i++)
        frames += bytes[i] < 0x80;
    if (frames > NRM2_MAX_FRAMES || stack->values[0] > frames ||
        (buffer->size && bytes[buffer->size - 1] >= 0x80))
        return false;
    hook->stack = *buffer;
    hook->frame_count = frames;
    hook->kernel_frames = stack->values[0];
    hook->stack_flags = stack->values[1];
    return true;
}

bool nrm2_take_companion(struct nrm2_hook *hook, const uint64_t *raw, uint32_t version)
{
    struct nrm2_hook companion;
    companion.raw = raw;
    struct nrm2_buffer buffers[NRM2_MAX_BUFFERS];
    if (nrm2_word_type(*raw) == NRM2_TYPE_OPAQUE || !nrm2_decode_payload(&companion, buffers))
        return false;
    switch (nrm2_companion_kind(*raw)) {
    case NRM2_COMPANION_METRICS:
        return take_metrics(hook, &companion, version);
    case NRM2_COMPANION_STACK:
        return take_stack(hook, &companion, buffers);
    default:
        hook->caller = companion.value_count ? companion.values[0] : 0;
        return companion.value_count;
    }
}
