/*
 * The streams in time order, by a tournament tree. Each leaf is a stream's key and each node the
 * least of its two children, so a new key costs one comparison per level and no branch.
 *
 * A key is the time since `base` above the stream's number, which settles ties. Times too far ahead
 * to fit all get the key FAR; when one of those wins, the base moves up and the tree is rebuilt.
 *
 * Each stream's following key is worked out one turn ahead. Finding the next winner then waits only
 * for the tree, not for the streams' bytes, which is most of the speed.
 */
#include "nrm2/reader.h"
#include "nrm2/run.h"

#define STREAM_BITS 17
#define STREAM_MASK ((1u << STREAM_BITS) - 1)
#define FAR ((UINT64_MAX >> STREAM_BITS) - 1)
#define ENDED UINT64_MAX
#define UNKNOWN 0 /* a real key of 0 merely takes the slow way */
_Static_assert(3 * NRM2_MAX_CPUS * NRM2_MAX_LANES <= 1 << STREAM_BITS, "every stream has a number");

static inline uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t key_of(const struct nrm2_trace *trace, uint64_t time, size_t number)
{
    return least(time - trace->base, FAR) << STREAM_BITS | number;
}

static void rebuild(struct nrm2_trace *trace)
{
    const struct nrm2_stream *streams = trace->streams;
    trace->base = UINT64_MAX;
    for (size_t i = 0; i < trace->stream_count; i++) {
        if (!streams[i].ended)
            trace->base = least(trace->base, streams[i].time);
    }
    for (size_t i = 0; i < trace->leaves; i++) {
        bool live = i < trace->stream_count && !streams[i].ended;
        trace->tree[trace->leaves + i] = live ? key_of(trace, streams[i].time, i) : ENDED;
        trace->following[i] = UNKNOWN;
    }
    for (size_t node = trace->leaves - 1; node; node--)
        trace->tree[node] = least(trace->tree[2 * node], trace->tree[2 * node + 1]);
}

/* The usual hook: whole, values only, in order, and not one that the reader itself takes in. */
static inline bool is_plain(const struct nrm2_stream *stream, const uint64_t *head, size_t held)
{
    uint64_t word = head[0];
    uint32_t length = (uint16_t)word;
    return !(word & 0xFF000007) && length <= held &&
           length - NRM2_HOOK_HEADER <= 8 * NRM2_MAX_VALUES &&
           (nrm2_word_major(word) > NRM2_MAJOR_BOOK ||
            nrm2_word_major(word) - 1 < NRM2_MAJOR_METRICS - 1) &&
           head[1] >= stream->time;
}

static inline void forget_companions(struct nrm2_trace *trace)
{
    if (trace->hook.companions_length)
        trace->hook = (struct nrm2_hook){.buffers = trace->buffers};
}

/* The key of the hook after the head if that is plain and near, and otherwise UNKNOWN. */
static inline uint64_t peek(const struct nrm2_trace *trace, struct nrm2_stream *stream,
                            size_t number)
{
    const unsigned char *at = stream->at + nrm2_word_length(stream->word);
    const uint64_t *hook = (const uint64_t *)at;
    size_t held = (size_t)(stream->end - at);
    /* With hundreds of streams, the processor no longer sees that each is read in order. */
    __builtin_prefetch(at + 64);
    if (__builtin_expect(held < NRM2_HOOK_HEADER || !is_plain(stream, hook, held) ||
                             hook[1] - trace->base >= FAR,
                         0))
        return UNKNOWN;
    stream->following_word = hook[0];
    return (hook[1] - trace->base) << STREAM_BITS | number;
}

static inline void set_key(struct nrm2_trace *trace, size_t number, uint64_t key)
{
    uint64_t *tree = trace->tree;
    for (size_t node = trace->leaves + number; node > 1; node /= 2) {
        tree[node] = key;
        key = least(key, tree[node ^ 1]);
    }
    tree[1] = key;
}

/* Gives the head hook of a stream whose following hook is plain, and so is no companion. */
static inline __attribute__((always_inline)) const struct nrm2_hook *
give_and_step(struct nrm2_trace *trace, size_t number)
{
    struct nrm2_stream *stream = &trace->streams[number];
    struct nrm2_stream before = *stream;
    uint64_t key = trace->following[number];
    set_key(trace, number, key);
    nrm2_stream_drop(stream);
    stream->word = stream->following_word;
    stream->time = trace->base + (key >> STREAM_BITS);
    trace->following[number] = peek(trace, stream, number);
    return nrm2_stream_decode(trace, &before);
}

/* Only now may the window of the last hook move: the caller has been reading from it. */
static void step_over_given(struct nrm2_trace *trace)
{
    struct nrm2_stream *stream = trace->given;
    size_t number = (size_t)(stream - trace->streams);
    trace->given = NULL;
    forget_companions(trace);
    nrm2_stream_drop(stream);
    nrm2_stream_settle(trace, stream, false);
    if (!stream->ended)
        trace->following[number] = peek(trace, stream, number);
    set_key(trace, number, stream->ended ? ENDED : key_of(trace, stream->time, number));
}

static __attribute__((noinline)) const struct nrm2_hook *next_slowly(struct nrm2_trace *trace)
{
    if (trace->given)
        step_over_given(trace);
    if (trace->tree[1] == ENDED)
        return NULL;
    if (trace->tree[1] >> STREAM_BITS == FAR)
        rebuild(trace);
    size_t number = trace->tree[1] & STREAM_MASK;
    if (trace->following[number] != UNKNOWN)
        return give_and_step(trace, number);
    trace->given = &trace->streams[number];
    return nrm2_stream_decode_all(trace, trace->given);
}

const struct nrm2_hook *nrm2_next(struct nrm2_trace *trace)
{
    uint64_t key = trace->tree[1];
    if (trace->given || key >> STREAM_BITS >= FAR || trace->following[key & STREAM_MASK] == UNKNOWN)
        return next_slowly(trace);
    return give_and_step(trace, key & STREAM_MASK);
}

static uint64_t head_time(const struct nrm2_stream *stream)
{
    return stream->ended ? UINT64_MAX : stream->time;
}

/* The streams are in order: MTE, and then each CPU's lanes side by side. */
static uint64_t run_limit(struct nrm2_trace *trace, size_t number)
{
    const struct nrm2_stream *streams = trace->streams, *own = &streams[number];
    if (trace->next_mte <= own->time) {
        trace->next_mte = UINT64_MAX;
        for (size_t i = 0; i < trace->stream_count; i++) {
            if (streams[i].type != NRM2_SECTION_TRACE)
                trace->next_mte = least(trace->next_mte, head_time(&streams[i]));
        }
    }
    uint64_t limit = trace->next_mte;
    for (size_t i = number < NRM2_MAX_LANES ? 0 : number - NRM2_MAX_LANES;
         i < least(number + NRM2_MAX_LANES, trace->stream_count); i++) {
        if (i != number && streams[i].cpu == own->cpu)
            limit = least(limit, head_time(&streams[i]));
    }
    return limit;
}

bool nrm2_run_open(struct nrm2_trace *trace, struct nrm2_run *run)
{
    uint64_t key = trace->tree[1], others = ENDED;
    size_t number = key & STREAM_MASK;
    if (trace->given || key >> STREAM_BITS >= FAR || trace->following[number] == UNKNOWN ||
        trace->info.ticks_per_second != NRM2_NANOSECONDS)
        return false;
    const struct nrm2_stream *stream = &trace->streams[number];
    if (stream->flags || stream->time != nrm2_stream_head(stream)[1])
        return false;
    for (size_t node = trace->leaves + number; node > 1; node /= 2)
        others = least(others, trace->tree[node ^ 1]);
    *run = (struct nrm2_run){
        .at = nrm2_stream_head(stream),
        .end = (const uint64_t *)stream->end,
        .ids = stream->ids,
        .cpu = stream->cpu,
        .lane = stream->lane,
        .alone = trace->base + (others >> STREAM_BITS),
        .limit = run_limit(trace, number),
    };
    return true;
}

void nrm2_run_close(struct nrm2_trace *trace, const struct nrm2_run *run)
{
    size_t number = trace->tree[1] & STREAM_MASK;
    struct nrm2_stream *stream = &trace->streams[number];
    stream->at = (const unsigned char *)run->at;
    stream->word = run->at[0];
    stream->time = run->at[1];
    trace->following[number] = peek(trace, stream, number);
    set_key(trace, number, key_of(trace, stream->time, number));
}

/* The first section that can hold a hook at or after `time`. */
static size_t find_section(const struct nrm2_trace *trace, const struct nrm2_stream *stream,
                           uint64_t time)
{
    /* Performance Inspector's sections can start inside a hook. */
    size_t low = 0, high = trace->info.version ? stream->section_count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (nrm2_to_nanoseconds(trace, stream->sections[middle].newest_time) < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void nrm2_seek(struct nrm2_trace *trace, uint64_t time, unsigned flags)
{
    trace->info.bytes_read = trace->next_mte = trace->outlook->first_live = 0;
    forget_companions(trace);
    for (size_t i = 0; i < trace->stream_count; i++) {
        struct nrm2_stream *stream = &trace->streams[i];
        uint64_t from = flags & NRM2_SEEK_KEEP_MTE && stream->type != NRM2_SECTION_TRACE ? 0 : time;
        size_t first = find_section(trace, stream, from);
        for (size_t passed = 0; passed < first; passed++)
            trace->info.bytes_read += NRM2_SECTION_HEADER + stream->sections[passed].size;
        nrm2_stream_rewind(stream, first);
        nrm2_stream_settle(trace, stream, false);
        while (!stream->ended && nrm2_to_nanoseconds(trace, stream->time) < from) {
            nrm2_stream_drop(stream);
            nrm2_stream_settle(trace, stream, false);
        }
    }
    trace->given = NULL;
    rebuild(trace);
}
