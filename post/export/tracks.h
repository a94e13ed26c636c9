/* The tracks and titles of a timeline, each made on first use. */
#pragma once

#include "names/threads.h"
#include "post/export/writer.h"
#include "post/text/texts.h"

/*
 * Set `writer` and `threads`, and zero the rest. Without memory the calls set `failed` and give
 * stand-ins, so that no caller has to check.
 */
struct tracks {
    struct timeline_writer *writer;
    const struct threads *threads;
    bool failed;

    struct texts texts;
    struct keymap tracks, titles;
    struct track **list;
    size_t capacity;
    uint32_t count, title_count;
};

/* Traced text, made safe and kept until tracks_finish(). */
const char *tracks_text(struct tracks *tracks, const char *text);
const char *tracks_thread_name(struct tracks *tracks, uint32_t tid);

struct track *track_of_process(struct tracks *tracks, uint32_t pid);
struct track *track_of_thread(struct tracks *tracks, uint32_t pid, uint32_t tid);

/* `name` is from tracks_text(), or a constant. `parent` is NULL for TRACK_MACHINE. */
struct track *track_named(struct tracks *tracks, enum track_kind kind, const struct track *parent,
                          const char *name);

/* A track of that name on which nothing is open, until it is given back. */
struct track *track_borrow(struct tracks *tracks, const struct track *parent, const char *name);
void track_give_back(struct tracks *tracks, struct track *track);

/* `name` is as for track_named(), and `category` a constant. */
struct title *title_named(struct tracks *tracks, const char *name, const char *category);
struct title *title_new(struct tracks *tracks, const char *name, const char *category);

/* Takes in an MTE hook that `threads` has seen. */
void tracks_note(struct tracks *tracks, const struct nrm2_hook *hook);

/* Gives the writer the last name of each process and thread, and frees everything. */
void tracks_finish(struct tracks *tracks);
