/*
 * A facility's insides. Its folder holds `state`, the structure below, which every handle maps;
 * `mte`, the log of names and mappings; and `pins`, a bpffs with the maps, programs and links. For
 * one that was made without root, see shared.h.
 *
 * Lock order: the home's lock file, `drain_lock`, `lock`. The mutexes are robust, so a holder's
 * death frees them; what they guard is kept usable at every step.
 */
#ifndef LOADER_FACILITY_STATE_H
#define LOADER_FACILITY_STATE_H

#include <pthread.h>

#include "bpf/shared.h"
#include "loader/facility/facility.h"
#include "loader/files/outfile.h"
#include "loader/metadata/records.h"
#include "nrm2/compress.h"

#define STATE_VERSION 1
#define PIN_NAME_MAX 64
#define FOLDER_MAX (HOME_MAX + FACILITY_NAME_MAX + 2)

/* How far one lane has been read. */
struct stream {
    uint64_t cursor;     /* a head: what lies below it is saved or discarded */
    uint64_t floor;      /* the least time that the next hook may have */
    uint64_t lost_base;  /* the lane's count of losses when the present trace began */
    uint64_t lost_noted; /* and when the file last got a loss hook */
    bool in_file;
    uint64_t omitted; /* hooks that the full file has yet to count as lost */
};

/* How far one file has been written. */
struct progress {
    struct nrm2_writer writer;
    struct facility_file totals;
    uint64_t addresses; /* noted, to be named */
    uint64_t queue_end; /* see queue.c */
    uint64_t mte_floor;
    uint64_t mte_saved;   /* bytes of the log */
    uint64_t first_start; /* the start_time in the first section's header */
    uint64_t names_epoch; /* moves when the addresses noted so far must be noted again */
};

/* The file at `settings.output`. Whoever holds the lock may append to it. */
struct output_file {
    uint32_t serial; /* moves with each new file */
    bool open, complete, queued;
    struct outfile output;
    struct progress progress;
    struct nrm2_writer before_end; /* where a complete file goes on when tracing does */
};

/* The output file and one stream before the step that is under way; see undo.h. */
struct undo {
    bool armed, complete;
    size_t index;
    struct stream stream;
    struct progress progress;
};

struct state {
    uint32_t version, size; /* the version is set last; the size is this structure's */
    pthread_mutex_t lock, drain_lock;
    bool freed;
    uint64_t id;
    uint32_t entry; /* in the registry */
    pid_t creator;
    struct facility_settings settings;
    char output_path[PATH_MAX]; /* settings.output, made absolute when it was set */
    struct geometry geometry;
    enum power power;
    bool shares; /* applications come in through the file of bpf/shared.h */
    char left_out[FACILITY_LEFT_OUT_MAX];
    uint64_t created, created_unix, cycles_per_second;

    enum nrm2_state tracing;
    uint32_t interval_id;
    uint64_t start_time, first_start_time;
    bool recorded; /* tracing has been on since the last delivery */
    bool reached;  /* the trap is attached to the copies of the library that were there */
    bool guarded;  /* the folder has the table of guard/table.h */
    bool scanned;  /* the tasks that existed at the start are in the log */

    uint64_t forgotten; /* wrap mode: the log no longer explains hooks before this time */
    uint64_t mte_size;  /* of the log's whole records */
    bool mte_moving;
    uint64_t mte_lost, mte_compacted, missed_base;
    uint32_t mte_rewrites;
    uint32_t late_count;
    struct facility_late late[FACILITY_LATE_MAX];

    struct output_file output_file;
    struct undo undo;
    struct stream streams[]; /* stream_index() */
};

struct mapping {
    void *at;
    size_t size;
};

struct link {
    char name[PIN_NAME_MAX];
    int fd;
};

struct facility {
    char name[FACILITY_NAME_MAX + 1];
    char folder[FOLDER_MAX];
    bool creator;
    struct state *state;
    struct gate *gate;
    struct lane *lanes;
    char *slots;
    struct direct *direct;
    struct registry *registry;
    struct shared *shared; /* NULL unless it shares */
    unsigned posted; /* hooks that have come as fallback messages since the drain last looked */
    struct mapping mappings[6];
    int mapping_count;

    int mte_fd;
    int output_fd; /* of the file with `output_serial`, or -1 */
    uint32_t output_serial;
    struct queue *queue; /* of that file */
    bool (*gives_up)(uint64_t stalled, bool regular);
    struct nrm2_codec codec;
    struct facility_file saved;
    struct outfile saved_file;
    uint64_t *buffer; /* room for a section, with a loss hook in front */

    struct link *links; /* a private facility's */
    size_t link_count;
    struct link *pins; /* when it has no bpffs */
    size_t pin_count;
    int claim_fd; /* see unpinned_claim() */
    struct binaries *binaries;
    struct guard *guard;
    struct probes *probes; /* while they are attached */
    struct facility_names *names;
    struct function_filter *function_filter;
    struct records prepared_names; /* while the lock is held for a delivery */
    struct drain *drain;           /* when it runs on this handle, as are the next three */
    struct spaces *spaces;
    struct polling *polling;
    struct flight *flight;
    /* In the writer of a snapshot: what to save in place of the lanes, and its opening facts. */
    struct window *window;
    struct records own_facts;
};

static inline size_t stream_index(const struct state *state, enum lane_kind kind, uint32_t cpu)
{
    return (size_t)kind * state->geometry.cpus + cpu;
}

static inline struct registry_entry *registry_entry(const struct facility *facility)
{
    return &facility->registry->entries[facility->state->entry];
}

/* Fails, without the lock, once the facility has been freed, unless the caller made it. */
int facility_lock(struct facility *facility);
/* For changes that attach or write to the output, which in a private facility is its recorder's
 * job. */
int lock_as_owner(struct facility *facility);
/* Returns `status`. */
int facility_unlock(struct facility *facility, int status);

/* Returns 0 or an errno; with `wait` false, EBUSY when it is held. */
int robust_lock(pthread_mutex_t *mutex, bool wait);

/* Maps `fd`, which it closes, until the handle is closed. NULL with a message on failure. */
void *facility_map(struct facility *facility, int fd, size_t size, const char *what);

/* Fills `path`, which has room for PATH_MAX, and returns it. */
char *pin_path(const struct facility *facility, const char *name, char *path);

#endif
