/* Many uprobes on one file. They last until they are closed, or the process ends. */
#ifndef LOADER_UPROBES_H
#define LOADER_UPROBES_H

#include <linux/perf_event.h>

#include "loader/state.h"

/* BPF_TRACE_UPROBE_MULTI, which a program must be loaded for. Older kernels ignore it there. */
#define UPROBE_MULTI_ATTACH 48

/* Zero is an empty list. The arrays are apart because the kernel takes them so. */
struct uprobe_sites {
    uint64_t *offsets, *semaphores, *cookies;
    size_t count, room;
};

struct uprobe_links {
    int *fds;
    size_t count;
};

int uprobe_sites_add(struct uprobe_sites *sites, uint64_t offset, uint64_t semaphore,
                     uint64_t cookie);
void uprobe_sites_free(struct uprobe_sites *sites);

/* Whether one link can hold them all (Linux 6.6). Otherwise each takes 0.1 s to detach. */
bool uprobes_share_links(int program);

/* Returns 0 or a negative errno, without a message. */
int uprobes_attach(struct uprobe_links *links, int program, int file,
                   const struct uprobe_sites *sites);

void uprobes_detach(struct uprobe_links *links);

/* To the marker library's probe, or the long nop behind it. Returns the link or a negative errno.
 */
int uprobe_attach_trap(int program, int file, uint64_t offset, uint64_t semaphore);

#endif
