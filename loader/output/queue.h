/*
 * The queue between the drain and its output. Whole sections go in under the facility's lock, and a
 * thread writes them out, so an output that stalls holds up nothing else. The queue is a file in
 * the facility's folder, so what a killed recorder had queued can still be saved.
 */
#pragma once

#include "loader/facility/state.h"

#define QUEUE_FILE "queue"

struct queued {
    uint64_t length;      /* up to the next */
    uint64_t offset;      /* in the output, or QUEUE_GAP; the rest of a gap does not exist */
    uint64_t hooks, lost; /* what the section adds to the file's totals */
    struct nrm2_section_header header;
    uint64_t data[];
};

#define QUEUE_GAP UINT64_MAX

/*
 * Called while waiting for the queue, with the nanoseconds for which the output has accepted
 * nothing, and with whether the output is a regular file.
 */
typedef bool queue_gives_up(uint64_t stalled, bool regular);

struct queue;

/* Makes a queue in front of the descriptor `output`. With -1, opens the existing queue to read. */
int queue_open(const struct facility *facility, int output, queue_gives_up *gives_up,
               struct queue **result);
void queue_close(struct queue *queue); /* accepts NULL */

/* Whether a section of the largest size, and `more` bytes beside it, would go in at once. */
bool queue_has_room(struct queue *queue, uint64_t more);

/*
 * Waits for room, and adds a section with `size` bytes of data. The caller fills in all but its
 * length before the next call of this file. NULL once the output has failed.
 */
struct queued *queue_add(struct queue *queue, size_t size);

/* Wakes the thread, or waits until the queue is empty. Both return queue_error(). */
int queue_ring(struct queue *queue);
int queue_finish(struct queue *queue);

/* The errno of the output's permanent failure, or 0. ECANCELED if `gives_up` ended the wait. */
int queue_error(const struct queue *queue);

/* The sections that are still to be written, oldest first; `*position` is 0 for the first. */
const struct queued *queue_next(const struct queue *queue, uint64_t *position);
