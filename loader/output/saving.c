#include "loader/output/saving.h"

#include <errno.h>

#include "loader/output/consume.h"
#include "loader/output/queue.h"
#include "loader/output/trim_buffer.h"

static int begin(struct saving *saving, const struct records *facts)
{
    const struct metadata *metadata = &saving->metadata;
    if (!(saving->writer = writer_new(metadata->state, saving->file, saving->fd)))
        return -ENOMEM;
    return writer_filter_by_log(saving->writer, metadata)
               ?: writer_begin(saving->writer, facts, metadata->mte_lost);
}

static int add_queued(struct writer *writer, const struct facility *facility)
{
    if (!facility->state->output_file.queued || trim_buffer_is_needed(writer))
        return 0;
    struct queue *queue = NULL;
    int status = queue_open(facility, -1, NULL, &queue) ?: consume_queue(writer, queue);
    queue_close(queue);
    return status;
}

void saving_add_lanes(struct saving *saving, const struct facility *facility)
{
    int status = metadata_take(facility, NULL, &saving->metadata)
                     ?: begin(saving, NULL) ?: add_queued(saving->writer, facility);
    if (facility->state->settings.mode == NRM2_MODE_WRAP)
        status = status ?: window_save_lanes(facility, saving->writer);
    else
        status = status ?: writer_add_log(saving->writer, &saving->metadata)
                               ?: consume_lanes(saving->writer, facility, RING_WAIT);
    saving->status = status < 0 ? status : 0;
}

void saving_renew_metadata(struct saving *saving, const struct facility *facility)
{
    if (saving->status)
        return;
    struct metadata newer;
    if ((saving->status = metadata_take(facility, NULL, &newer))) {
        metadata_free(&newer);
        return;
    }
    /* The log may have been compacted meanwhile, and then no longer explains the oldest hooks. */
    struct facility_file *totals = &saving->writer->progress->totals;
    if (newer.state->forgotten > saving->writer->oldest &&
        newer.state->forgotten > totals->whole_from)
        totals->whole_from = newer.state->forgotten;
    metadata_free(&saving->metadata);
    saving->metadata = newer;
    saving->writer->state = newer.state;
}

void saving_add_window(struct saving *saving, const struct window *window,
                       struct metadata *metadata, const struct records *facts)
{
    saving->metadata = *metadata;
    saving->status =
        begin(saving, facts) ?: window_save(window, saving->writer, metadata->state->forgotten);
}

int saving_finish(struct saving *saving)
{
    int status = saving->status;
    /* A window's log is written after the hooks: the oldest hook decides how much is needed. */
    if (!status && saving->metadata.state->settings.mode == NRM2_MODE_WRAP)
        status = writer_add_log(saving->writer, &saving->metadata);
    status = status ?: writer_end(saving->writer, &saving->metadata, NULL)
                           ?: writer_check_untouched(saving->writer)
                                  ?: outfile_publish(saving->file, saving->fd);
    if (saving->writer)
        saving->totals = saving->writer->progress->totals;
    if (status && !saving->totals.bytes)
        outfile_remove(saving->file);
    writer_free(saving->writer);
    metadata_free(&saving->metadata);
    return status;
}
