/* Recording on another machine. The near side runs ssh; the far side is `swtrace record --serve`.
 */
#ifndef CLI_REMOTE_REMOTE_H
#define CLI_REMOTE_REMOTE_H

#include <stdbool.h>
#include <stdint.h>

/* Zero is no target. */
struct remote_options {
    const char *url;
    char user[256], host[256], port[8]; /* the URL's parts, or empty */
    const char *collect;                /* NULL for the default */
    const char *swtrace, *folder;       /* on the target; NULL for the defaults */
    uint64_t timeout;                   /* nanoseconds, or 0 for the default */
    bool sudo;
};

/* These exit on wrong usage. */
void remote_set_target(struct remote_options *remote, const char *url);
void remote_set_collect(struct remote_options *remote, const char *text);
void remote_set_swtrace(struct remote_options *remote, const char *path);
void remote_set_timeout(struct remote_options *remote, const char *text);

struct remote_job {
    const struct remote_options *remote;
    const char *collect; /* also "fetch" */
    const char *output;
    const char *part; /* the start of a broken stream, or NULL */
    char **arguments; /* of the far `record`; NULL for none */
    bool has_command, snapshots, quiet;
};

/* The near side, from login to the last file. Returns the exit status. */
int remote_run(const struct remote_job *job);

/*
 * Does nothing unless the arguments ask for the far side. Then it returns only in the recorder, a
 * child process, with the arguments that the near side has sent.
 */
void remote_serve(int *argc, char ***argv);

/* In that recorder, words for its output, whose name means nothing to the user. Otherwise NULL. */
const char *remote_destination(void);

/* In that recorder, these have the next snapshot sent, and all the rest. Otherwise they do nothing.
 */
void remote_snapshot_saved(void);
void remote_trace_saved(void);

#endif
