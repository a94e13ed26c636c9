/*
 * What a facility shares with its guard, the process that holds its uprobes.
 *
 * The kernel keys a uprobe by inode and offset, and puts the breakpoint into every process that
 * maps the inode, whatever the bytes there have become. So a file's probes must be gone before
 * anybody overwrites it. Each probed file has a read lease, which makes a writer's open() wait. The
 * guard then detaches the probes, and only after that gives up the lease.
 *
 * It is a process of its own because it must answer while the recorder is stopped or busy, and
 * because a facility outlives the command that made it. As nobody else holds the probes, they end
 * with it.
 */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/socket.h>

#define GUARD_PROGRAM "swtrace/swtrace-guard" /* below the folder of the libraries */

/* In the facility's folder. The guard has a lock on the table for as long as it lives. */
#define GUARD_TABLE "guard"
#define GUARD_SOCKET "guard.socket"

/* Sent for a broken lease and for a message. SIGCONT also wakes a guard that was stopped. */
#define GUARD_SIGNAL SIGCONT

/* The guard of `record` gets the recorder's pidfd here, and exits when the recorder does. */
#define GUARD_RECORDER_FD 3

#define GUARD_ENTRIES 16384
/* The kernel's limit for one message. A file with more links takes further entries. */
#define GUARD_LINKS 252

enum guard_state {
    GUARD_FREE,
    GUARD_ATTACHED,
    GUARD_DETACHING, /* the guard is detaching probes that are still wanted */
    GUARD_DETACHED,  /* the facility frees the entry once it has seen this state */
};

/* Some probes on one file. The guard uses only the state; the rest is under the facility's lock. */
struct guard_entry {
    uint32_t state;
    uint32_t purpose;
    uint32_t pid; /* the one process in which they fire, or 0 for all */
    uint32_t tid; /* the thread by which the kernel knows that process */
    uint64_t device, inode;
    uint64_t overlay_inode; /* the inode number that /proc may list instead */
    uint64_t since;         /* when the probes were attached; 0 if tracing was off */
    uint64_t attaching;     /* when the attaching began */
    uint64_t last_used;     /* when a process in scope last had the file mapped */
    uint32_t stays;         /* the probes do not expire while the file is at `path` */
    uint32_t is_expiring;   /* the guard has been told to release the idle probes */
    uint32_t was_mapped;    /* by a process in scope */
    char path[204];
};

struct guard_table {
    uint32_t changes, changes_seen; /* count the steps to GUARD_DETACHING and GUARD_DETACHED */
    uint32_t used;                  /* how many entries have ever been in use */
    uint32_t has_single_processes;  /* an entry has had a pid */
    struct guard_entry entries[GUARD_ENTRIES];
};

enum guard_order {
    GUARD_HOLD_LEASED,   /* comes with the file's descriptor and then the links' */
    GUARD_HOLD_UNLEASED, /* likewise, but the guard can only poll the file for changes */
    GUARD_RELEASE,
    GUARD_RENEW, /* detach as for a writer, so that the facility attaches again */
    GUARD_QUIT,
};

struct guard_message {
    uint32_t order, entry;
};

union guard_descriptors {
    struct cmsghdr header;
    char room[CMSG_SPACE((1 + GUARD_LINKS) * sizeof(int))];
};
