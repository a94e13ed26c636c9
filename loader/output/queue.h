/*
 * The queue between the drain and its output. Whole sections go in under the facility's lock, and a
 * thread writes them out, so an output that stalls holds up nothing else. The queue is a file in
 * the facility's folder, so what a killed recorder had queued can still be saved.
 */
#ifndef LOADER_OUTPUT_QUEUE_H
#define LOADER_OUTPUT_QUEUE_H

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

/* Gives the handle the queue of the facility's output: a new one, or one to read. */
int queue_open(struct facility *facility, bool afresh);
void queue_close(struct facility *facility);

/* Whether a section of the largest size, and `more` bytes beside it, would go in at once. */
bool queue_has_room(struct facility *facility, uint64_t more);

/*
 * Waits for room, and adds a section with `size` bytes of data. The caller fills in all but its
 * length before the next call of this file. NULL once the output has failed.
 */
struct queued *queue_add(struct facility *facility, size_t size);

/* Sets the thread to work, or waits until it has written all. Each returns queue_error(). */
int queue_ring(struct facility *facility);
int queue_finish(struct facility *facility);

/* The errno with which the output has failed for good, or 0. ECANCELED: it was given up. */
int queue_error(const struct facility *facility);

/* The sections that are still to be written, oldest first; `*place` is 0 for the first. */
const struct queued *queue_next(const struct facility *facility, uint64_t *place);

#endif
