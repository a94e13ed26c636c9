/*
 * A trace keeps the names that it needs. As sections are saved, names_note.c gathers their distinct
 * addresses; when the file is completed, names_resolve.c looks them up. Names are a courtesy: where
 * any of this fails the recording goes on, and readers look for the binaries themselves.
 *
 * The addresses of the facility's own output are also in the file `names` in its folder, since
 * another process may complete that output. All of these need the facility's lock.
 */
#ifndef LOADER_METADATA_NAMES_H
#define LOADER_METADATA_NAMES_H

#include "loader/output/sink.h"

#define NAMES_FILE "names"

/* A new file starts. */
void names_begin(struct sink *sink);

/* Takes in a checked section that the file has got. Returns how many addresses were new. */
size_t names_note(struct sink *sink, const uint64_t *hooks, size_t size);

/*
 * The NRM2_BOOK_NAMES hooks for all that the file has got so far. For a snapshot that is taken
 * while tracing, it lets go of the lock meanwhile.
 */
struct records names_resolve(struct sink *sink, uint64_t time);

/*
 * Without the lock, does most of that work for an output that is about to be completed while
 * tracing goes on. The result is for `facility->prepared_names`.
 */
struct records names_prepare(struct facility *facility);

/* Ties the output's addresses to their modules, before the MTE log forgets mappings. */
void names_fold(struct facility *facility);

/* A process has mapped code without a file. Its perf-PID.map may be in a /tmp of its own. */
void names_saw_jit(struct facility *facility, uint32_t pid);

/* Lets go of that for the processes of which the log, now `records`, no longer tells. */
void names_forget_jit(struct facility *facility, const struct records *records);

/* These two need no lock: they free the handle's part, and empty the folder of this part's files.
 */
void names_close(struct facility *facility);
void names_remove(const struct facility *facility);

/* ---- Between the files of this part ---- */

/*
 * A file's wants are records: NRM2_BOOK_CALLER for an address of the record's process, and
 * NRM2_BOOK_NAMES for those that have been folded. The caller frees the copy.
 */
struct records names_wants(const struct facility *facility, bool of_output);
void names_replace_wants(struct facility *facility, const struct records *wants);
bool names_read_records(int fd, struct records *records);

/* Names the kernel's spots. Those that it leaves are looked up in /proc/kallsyms. */
struct names;
void names_ask_kernel(const struct facility *facility, struct names *names);

#define MOST_HELD_FOLDERS 256

struct facility_names {
    struct gathering *gatherings[2]; /* by sink_is_output() */
    uint32_t last_jit;
    size_t held_count;
    int held[MOST_HELD_FOLDERS];
};

/* NULL without memory. */
struct facility_names *facility_names(struct facility *facility);

#endif
