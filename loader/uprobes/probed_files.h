/*
 * Attaches uprobes to files so that they cannot outlive the code that they were put on, and once to
 * each inode, through however many mounts it is seen. All of these need the facility's lock.
 *
 * A file that has a lease gets probes that fire in every process. Where a lease cannot be had, as
 * on NFS or without CAP_LEASE, each process in scope gets its own, which no later process meets.
 */
#ifndef LOADER_UPROBES_PROBED_FILES_H
#define LOADER_UPROBES_PROBED_FILES_H

#include "loader/processes/binaries.h"
#include "loader/uprobes/uprobes.h"

enum probe_purpose {
    FOR_MARKERS,
    FOR_PROBES, /* of --function and --usdt */
};

struct probe_request {
    enum probe_purpose purpose;
    int located;
    struct file_version version;      /* the one that the offsets were read from */
    const struct executable *mapping; /* its process, which may be 0, and its path */
    /* Returns 0 or a negative errno. `pid` is 0 for all processes. */
    int (*attach)(struct uprobe_links *links, int file, pid_t pid, const void *context);
    const void *context;
};

/*
 * Returns 1 when it attached just now, 0 when there was no need, or a negative errno: ENOLCK when
 * only a process can be probed and the request has none. Sets `since` as in struct guard_entry.
 */
int probed_files_attach(struct facility *facility, const struct probe_request *request,
                        uint64_t *since);

/* From the file with that real number, or from all for NULL. */
void probed_files_detach(struct facility *facility, enum probe_purpose purpose,
                         const struct file_number *real);

#endif
