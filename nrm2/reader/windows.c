/* The memory through which the streams see the file. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "nrm2/reader/reader.h"

/* All streams together hold about this much of the file, however large its sections are. */
#define WINDOW_BUDGET (36u << 20)
#define LEAST_WINDOW (2u << 10)
#define LARGEST_WINDOW (1u << 20)
#define HUGE_PAGE (2u << 20)
#define CACHE_LINE 64

static size_t usual_capacity(const struct nrm2_trace *trace, const struct nrm2_stream *stream)
{
    return MIN(roundup(stream->sections.largest, 8), trace->window);
}

/* An odd number of lines, so that streams which advance together fall into different cache sets. */
static size_t stride(size_t capacity)
{
    return roundup(capacity, CACHE_LINE) | CACHE_LINE;
}

/* The merge of many streams touches another page for each hook, so they share huge pages. */
static void share_pages(struct nrm2_trace *trace)
{
    size_t size = 0;
    for (size_t i = 0; i < trace->stream_count; i++)
        size += stride(usual_capacity(trace, &trace->streams[i]));
    if (size < 2 * HUGE_PAGE || size > 2 * WINDOW_BUDGET)
        return;
    size = roundup(size, HUGE_PAGE);
    unsigned char *at = trace->windows = aligned_alloc(HUGE_PAGE, size);
    if (!at)
        return;
    madvise(at, size, MADV_HUGEPAGE);
    for (size_t i = 0; i < trace->stream_count; i++) {
        struct nrm2_stream *stream = &trace->streams[i];
        stream->buffer = at;
        stream->capacity = usual_capacity(trace, stream);
        at += stride(stream->capacity);
    }
}

void nrm2_windows_open(struct nrm2_trace *trace)
{
    size_t window = WINDOW_BUDGET / trace->stream_count & ~(size_t)7;
    trace->window = MAX(LEAST_WINDOW, MIN(window, LARGEST_WINDOW));
    share_pages(trace);
}

bool nrm2_window_reserve(struct nrm2_stream *stream, size_t kept, size_t size)
{
    if (size <= stream->capacity)
        return true;
    unsigned char *buffer = realloc(stream->owns_buffer ? stream->buffer : NULL, size);
    if (!buffer)
        return false;
    if (!stream->owns_buffer && kept)
        memcpy(buffer, stream->buffer, kept);
    stream->at = stream->buffer = buffer;
    stream->end = buffer + kept;
    stream->capacity = size;
    return stream->owns_buffer = true;
}

void nrm2_windows_close(struct nrm2_trace *trace)
{
    for (size_t i = 0; i < trace->stream_count; i++) {
        if (trace->streams[i].owns_buffer)
            free(trace->streams[i].buffer);
    }
    free(trace->windows);
}
