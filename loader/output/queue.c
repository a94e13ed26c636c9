/*
 * A ring of sections, each in one piece. Its positions only rise, and count bytes. The recorder
 * adds at `queue_end`, which is part of the file's progress, so a step that is undone takes its
 * section back. The thread writes from `tail` up to `head`, which follows `queue_end` between
 * steps. A section leaves the ring only after it has been written.
 *
 * The ring starts over whenever it is empty, and gets memory as it reaches further. So while the
 * output keeps up, it takes little and stays in the cache.
 */
#include "loader/output/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "loader/common/clock.h"
#include "loader/common/thread.h"
#include "loader/facility/handle.h"
#include "loader/output/internal.h"

#define ALIGNMENT 64
#define LEAST_SECTIONS 4
#define GROWTH (256u << 10)
#define MOST_WARMED (8u << 20)
/* The thread starts on this much without waiting for the end of the round. */
#define RING_AT (1u << 20)
/* The size of a write to a pipe; small, so that a slow reader is not taken for stopped. */
#define PIECE (64u << 10)
#define POLL_US 200
#define JOIN_SECONDS 1

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

struct queue_file {
    uint64_t tail;
    _Alignas(ALIGNMENT) char bytes[];
};

struct queue {
    struct queue_file *shared;
    uint64_t size, longest; /* the sizes of the ring and of its largest section */
    queue_gives_up *gives_up;
    int fd, output;
    bool regular, started, closing;
    int error;
    uint64_t *end, head, allocated, writes;
    pthread_mutex_t writing; /* its holder may move the tail */
    sem_t bell;
    pthread_t thread;
};

static size_t length_for(size_t size)
{
    return (sizeof(struct queued) + size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static struct queued *section_at(const struct queue *queue, uint64_t position)
{
    return (struct queued *)(queue->shared->bytes + position % queue->size);
}

static bool is_empty(const struct queue *queue)
{
    return LOAD(queue->shared->tail) == *queue->end;
}

static void fail(struct queue *queue, int error)
{
    __atomic_compare_exchange_n(&queue->error, &(int){0}, error, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
}

static int write_section(struct queue *queue, const struct queued *section)
{
    const char *bytes = (const char *)&section->header;
    size_t size = sizeof section->header + section->header.data_size;
    for (size_t at = 0; at < size;) {
        size_t left = size - at;
        ssize_t done = queue->regular
                           ? pwrite(queue->output, bytes + at, left, (off_t)(section->offset + at))
                           : write(queue->output, bytes + at, left < 2 * PIECE ? left : PIECE);
        if (done >= 0) {
            at += done;
            STORE(queue->writes, queue->writes + 1);
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){queue->output, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            int error = errno;
            if (queue->regular && ftruncate(queue->output, (off_t)section->offset))
                errno = 0;
            return error;
        }
    }
    return 0;
}

static void *write_out(void *argument)
{
    struct queue *queue = argument;
    struct queue_file *shared = queue->shared;
    while (!LOAD(queue->closing)) {
        if (sem_wait(&queue->bell) || pthread_mutex_lock(&queue->writing))
            continue;
        while (shared->tail < LOAD(queue->head) && !LOAD(queue->error) && !LOAD(queue->closing)) {
            const struct queued *section = section_at(queue, shared->tail);
            int error = section->offset == QUEUE_GAP ? 0 : write_section(queue, section);
            if (error)
                fail(queue, error);
            else
                STORE(shared->tail, shared->tail + section->length);
        }
        pthread_mutex_unlock(&queue->writing);
    }
    return NULL;
}

/* The thread blocks all signals: the drain handles them, and a closed pipe must give EPIPE. */
static int start_thread(struct queue *queue)
{
    if ((queue->output = fcntl(queue->output, F_DUPFD_CLOEXEC, 3)) < 0)
        return errno;
    int error = thread_start(&queue->thread, "swtrace-output", write_out, queue);
    if (error)
        close(queue->output);
    queue->started = !error;
    return error;
}

int queue_ring(struct queue *queue)
{
    if (!is_empty(queue) && queue->head != *queue->end && !queue_error(queue)) {
        int error = queue->started ? 0 : start_thread(queue);
        if (error)
            fail(queue, error);
        STORE(queue->head, *queue->end);
        sem_post(&queue->bell);
    }
    return queue_error(queue);
}

/* Mapping the pages in one call costs far less than a fault for each. */
static void populate(const struct queue *queue, uint64_t from, uint64_t to)
{
    from -= from % getpagesize();
    madvise((char *)queue->shared + from, sizeof *queue->shared + to - from, MADV_POPULATE_WRITE);
}

static bool allocate(struct queue *queue, uint64_t end)
{
    if (end <= queue->allocated)
        return true;
    end = MIN(end + GROWTH, queue->size);
    errno = posix_fallocate(queue->fd, (off_t)(sizeof *queue->shared + queue->allocated),
                            (off_t)(end - queue->allocated));
    if (errno)
        return false;
    populate(queue, queue->allocated, end);
    queue->allocated = end;
    return true;
}

/* Moves the end to where `length` bytes fit in one piece, if there is such a position now. */
static bool make_room(struct queue *queue, size_t length)
{
    uint64_t *end = queue->end;
    if (*end % queue->size && is_empty(queue) && !pthread_mutex_trylock(&queue->writing)) {
        queue->head = (*end / queue->size + 1) * queue->size;
        STORE(queue->shared->tail, queue->head);
        STORE(*end, queue->head);
        pthread_mutex_unlock(&queue->writing);
    }
    uint64_t at = *end % queue->size, gap = at + length > queue->size ? queue->size - at : 0;
    if (*end + gap + length - LOAD(queue->shared->tail) > queue->size ||
        !allocate(queue, gap ? queue->size : at + length))
        return false;
    if (gap) {
        section_at(queue, at)->length = gap;
        section_at(queue, at)->offset = QUEUE_GAP;
        STORE(*end, *end + gap);
    }
    return true;
}

bool queue_has_room(struct queue *queue, uint64_t more)
{
    uint64_t used = *queue->end - LOAD(queue->shared->tail);
    return !used ||
           (used + more + queue->longest <= queue->size && make_room(queue, queue->longest));
}

/* For room for `length` bytes or, with 0, until the queue is empty. */
static int await(struct queue *queue, size_t length)
{
    uint64_t writes = UINT64_MAX, moved = 0;
    while (!(length ? make_room(queue, length) : is_empty(queue)) && !queue_ring(queue)) {
        uint64_t now = clock_now();
        if (writes != LOAD(queue->writes)) {
            writes = LOAD(queue->writes);
            moved = now;
        }
        if (queue->gives_up && queue->gives_up(now - moved, queue->regular))
            fail(queue, ECANCELED);
        usleep(POLL_US);
    }
    return queue_error(queue);
}

struct queued *queue_add(struct queue *queue, size_t size)
{
    if (*queue->end - queue->head >= RING_AT)
        queue_ring(queue);
    if (await(queue, length_for(size)))
        return NULL;
    struct queued *section = section_at(queue, *queue->end);
    section->length = length_for(size);
    *queue->end += section->length;
    return section;
}

int queue_finish(struct queue *queue)
{
    return await(queue, 0);
}

int queue_error(const struct queue *queue)
{
    return LOAD(queue->error);
}

const struct queued *queue_next(const struct queue *queue, uint64_t *position)
{
    for (*position = *position ? *position : LOAD(queue->shared->tail); *position < *queue->end;) {
        const struct queued *section = section_at(queue, *position);
        *position += section->length;
        if (section->offset != QUEUE_GAP)
            return section;
    }
    return NULL;
}

static bool map(const struct facility *facility, struct queue *queue, bool afresh)
{
    uint64_t least = LEAST_SECTIONS * queue->longest;
    uint64_t asked = facility->state->settings.limits.queue_size / ALIGNMENT * ALIGNMENT;
    queue->size = MAX(asked, least);
    queue->fd = handle_open_file(facility, QUEUE_FILE, afresh ? O_CREAT | O_TRUNC : 0);
    if (queue->fd < 0 ||
        (afresh && (errno = posix_fallocate(queue->fd, 0, (off_t)(sizeof *queue->shared + least)))))
        return false;
    queue->shared = mmap(NULL, sizeof *queue->shared + queue->size, PROT_READ | PROT_WRITE,
                         MAP_SHARED, queue->fd, 0);
    queue->allocated = least;
    return queue->shared != MAP_FAILED;
}

int queue_open(const struct facility *facility, int output, queue_gives_up *gives_up,
               struct queue **result)
{
    struct state *state = facility->state;
    struct queue *queue = malloc(sizeof *queue);
    if (queue)
        *queue = (struct queue){.longest = length_for(LOSS_HOOK + state->geometry.section_size),
                                .gives_up = gives_up,
                                .output = output,
                                .regular = state->output_file.output.regular,
                                .end = &state->output_file.progress.queue_end};
    if (queue && map(facility, queue, output >= 0)) {
        pthread_mutex_init(&queue->writing, NULL);
        sem_init(&queue->bell, 0, 0);
        *result = queue;
        /* A first burst leaves the drain no time for fresh pages. */
        const struct facility_settings *settings = &state->settings;
        if (output >= 0 && settings->mode == NRM2_MODE_CONT && !settings->limits.compress)
            allocate(queue, MIN(MIN(settings->lane_size, MOST_WARMED), queue->size));
        return 0;
    }
    int status = loader_fail(errno, "cannot keep the output's queue in %s: %m", facility->folder);
    if (queue)
        close_if_open(queue->fd);
    free(queue);
    return status;
}

void queue_close(struct queue *queue)
{
    if (!queue)
        return;
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += queue_error(queue) == ECANCELED ? 0 : JOIN_SECONDS;
    STORE(queue->closing, true);
    sem_post(&queue->bell);
    /* If the thread is stuck in a write, the queue is leaked until the process ends. */
    if (queue->started && pthread_timedjoin_np(queue->thread, NULL, &limit)) {
        pthread_detach(queue->thread);
        return;
    }
    if (queue->started)
        close(queue->output);
    munmap(queue->shared, sizeof *queue->shared + queue->size);
    close(queue->fd);
    free(queue);
}
