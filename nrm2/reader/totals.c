#include "nrm2/reader/totals.h"

#include "nrm2/reader/reader.h"

void nrm2_each_final_hook(struct nrm2_trace *trace,
                          void (*take)(void *context, const struct nrm2_hook *hook), void *context)
{
    for (size_t i = 0; i < trace->stream_count; i++) {
        struct nrm2_stream *stream = &trace->streams[i];
        if (stream->type != NRM2_SECTION_FINAL_MTE)
            continue;
        nrm2_stream_rewind(stream, 0);
        for (; nrm2_stream_settle(trace, stream, true), !stream->ended; nrm2_stream_drop(stream))
            take(context, nrm2_stream_decode(trace, stream));
    }
    nrm2_seek(trace, 0, 0);
}
