/*
 * The file through which a command is recorded where the trap cannot be had. The variable
 * SWTRACE_SHARED names it. It holds a struct shared, and behind that the direct file of layout.h.
 *
 * Fallback messages
 * -----------------
 * What would otherwise go through the trap is posted as a fallback message: sites, hellos, and the
 * hooks of a thread that has no restartable sequence. A mailbox is a ring of words with one writer
 * at a time, who takes `holder`, stores a message at `head`, moves the head and lets go. The drain
 * moves `tail`.
 *
 * A writer never waits for a mailbox. If it is taken or full, the writer tries the next, and after
 * the last it counts a loss. A writer that is killed leaves nothing half written below the head,
 * and the drain frees that writer's mailbox, unless the writer's ID is of another PID namespace or
 * lives on.
 *
 * A thread's messages may lie in several mailboxes. The drain therefore takes only those older than
 * the moment before it looked at the first mailbox: all earlier messages of their threads were
 * posted by then. It sorts them by time.
 *
 * Programs linked statically carry this layout in their code, and have no other way in. So it never
 * changes, apart from the unused fields; another layout would need another variable.
 */
#pragma once

#include "bpf/layout.h"

#define SHARED_VARIABLE "SWTRACE_SHARED"
#define SHARED_FILE "shared"
#define SHARED_VERSION 1
#define MAILBOXES 64
#define MAILBOX_WORDS 8192
#define SHARED_REFUSALS 16
#define NAMESPACE_OFFSETS 509

struct mailbox {
    uint64_t holder; /* a thread ID, or 0 */
    uint64_t head;   /* in words, for ever upwards, like the tail */
    uint64_t writers_unused[6];
    uint64_t tail;
    uint64_t drain_unused[7];
    uint64_t words[MAILBOX_WORDS];
};

/* One hook follows, with the bookkeeping that belongs to it but no thread hook. */
struct fallback_message {
    uint32_t words; /* of the hooks */
    uint32_t cpu;
    uint64_t ids;
};
#define MESSAGE_WORDS (sizeof(struct fallback_message) / 8)

/* Bookkeeping hooks in messages, beside those of enum notice. */
enum {
    /* A copy of the library has joined, and asks for a look at its process. Values: the process
       that made this one, whether by a fork without exec, the PID in its own namespace with
       HELLO_CLAIMED, and an address in the copy. */
    NOTICE_PROCESS = 0x1020,
    NOTICE_THREAD = 0x1021, /* none */
};

/* The process got its IDs from claim_foreign_ids(), which programs built against 0.1.0 lack. */
#define HELLO_CLAIMED (1ull << 32)

struct shared {
    union {
        struct {
            uint32_t version;
            uint32_t ended;
            uint64_t pid_namespace, time_namespace; /* the recorder's, as inode numbers */
            uint64_t clock_offset;                  /* of that time namespace */
            uint64_t unix_offset;                   /* CLOCK_REALTIME less the trace's clock */
            uint32_t polls;       /* the recorder follows processes through /proc */
            uint32_t displaced;   /* a recorder in the command has pointed the variable elsewhere */
            uint32_t unmapped;    /* a program has opened the file and could not map the lanes */
            uint32_t ids_collide; /* two PID namespaces have the same offset */
            uint32_t unused[2];
            uint64_t lost_hooks, lost_messages;
            uint64_t refused[SHARED_REFUSALS], refused_major[SHARED_REFUSALS];
            uint32_t namespaces[NAMESPACE_OFFSETS]; /* the inode that has each offset, or 0 */
        };
        char first_page[4096];
    };
    struct registry registry; /* with one entry, the first */
    struct mailbox mailboxes[MAILBOXES];
};
_Static_assert(NRM2_REFUSALS <= SHARED_REFUSALS, "each refusal has a counter");
_Static_assert(sizeof(struct shared) % 4096 == 0, "the direct header starts on a page");

/*
 * An offset is added to the IDs of another PID namespace, which keeps them apart from the
 * recorder's. This is the namespace's first choice. Programs built against 0.1.0 just take it.
 */
static inline uint32_t foreign_ids(uint64_t pid_namespace)
{
    return (pid_namespace % NAMESPACE_OFFSETS + 1) * TASK_IDS;
}

/* The offset that the namespace has, or else the next free one from its first choice on. */
static inline uint32_t claim_foreign_ids(struct shared *shared, uint32_t pid_namespace)
{
    for (uint64_t step = 0; step < NAMESPACE_OFFSETS; step++) {
        uint64_t choice = pid_namespace + step;
        uint32_t holder = 0;
        if (__atomic_compare_exchange_n(&shared->namespaces[choice % NAMESPACE_OFFSETS], &holder,
                                        pid_namespace, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
            holder == pid_namespace)
            return foreign_ids(choice);
    }
    WRITE_ONCE(shared->ids_collide, 1);
    return foreign_ids(pid_namespace);
}
