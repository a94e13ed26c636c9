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
    uint64_t hooks, lost; /* what it adds to the file's totals */
    struct nrm2_section_header header;
    uint64_t data[];
};

#define QUEUE_GAP UINT64_MAX

/*
 * While a call waits for the queue, it asks this with the nanoseconds for which the output has
 * taken nothing, and with whether that is a regular file.
 */
typedef bool queue_gives_up(uint64_t stalled, bool regular);

struct queue;

/* A new queue in front of the descriptor `output`, or with -1 the facility's present one, to read.
 */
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

/* Sets the thread to work, or waits until it has written all. Each returns queue_error(). */
int queue_ring(struct queue *queue);
int queue_finish(struct queue *queue);

/* The errno with which the output has failed for good, or 0. ECANCELED: it was given up. */
int queue_error(const struct queue *queue);

/* The sections that are still to be written, oldest first; `*position` is 0 for the first. */
const struct queued *queue_next(const struct queue *queue, uint64_t *position);
