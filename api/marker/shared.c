/* Joins a recorder that has no trap, and posts messages to it. bpf/shared.h has the protocol. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "api/marker/fast.h"
#include "api/marker/system.h"

/* A thread's hello comes before its sites, and those before its hooks, whose times may lag. */
#define PROCESS_LEAD_NS 3000
#define THREAD_LEAD_NS 2000
/* Far more than the error of measured_offset(). */
#define SHIFT_NS 100000

/* These outlive a fork, so the child can read its maker's ID here. */
static struct {
    uint32_t pid, foreign;
    uint64_t clock_offset;
} self;

/* The lanes did not fit, as under a limit on the address space. The first page still may. */
static void report_unmapped(long fd)
{
    struct shared *shared =
        map(NULL, sizeof shared->first_page, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    if (shared == MAP_FAILED)
        return;
    if (READ_ONCE(shared->version) == SHARED_VERSION)
        WRITE_ONCE(shared->unmapped, 1);
    syscall(SYS_munmap, shared, sizeof shared->first_page);
}

void swtrace_shared_open(const char *path)
{
    long fd = path ? syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return;
    /* The file's owner could shorten it and crash this process, but chose its environment too. */
    struct stat file;
    if (!syscall(SYS_newfstatat, fd, "", &file, AT_EMPTY_PATH) && S_ISREG(file.st_mode) &&
        file.st_size > (off_t)sizeof(struct shared)) {
        if (syscall(SYS_madvise, &swtrace_process, sizeof swtrace_process, MADV_WIPEONFORK) ||
            !swtrace_map_lanes(fd, sizeof(struct shared), file.st_size))
            report_unmapped(fd);
        else if (READ_ONCE(swtrace_mapped.shared->version) != SHARED_VERSION)
            swtrace_let_go();
    }
    syscall(SYS_close, fd);
}

/* The inode of a namespace, or 0 when /proc does not tell. */
static uint64_t namespace_of(const char *path)
{
    struct stat file;
    return syscall(SYS_newfstatat, AT_FDCWD, path, &file, 0) ? 0 : file.st_ino;
}

/* No namespace shifts CLOCK_REALTIME. A delay between the two reads only lowers the result. */
static int64_t measured_offset(const struct shared *shared)
{
    int64_t best = INT64_MIN;
    for (int try = 0; try < 4; try++) {
        uint64_t offset = clock_ns(CLOCK_MONOTONIC);
        offset -= clock_ns(CLOCK_REALTIME) - READ_ONCE(shared->unix_offset);
        best = (int64_t)offset > best ? (int64_t)offset : best;
    }
    return best;
}

/*
 * Other threads may be reading, so each field is stored once. Without /proc, the values inherited
 * from the process's maker stay.
 */
static void compare_namespaces(struct shared *shared, bool has_maker)
{
    uint64_t own = namespace_of("/proc/self/ns/pid");
    if (own)
        self.foreign = own == READ_ONCE(shared->pid_namespace) ? 0 : claim_foreign_ids(shared, own);
    own = namespace_of("/proc/self/ns/time");
    if (own && own != READ_ONCE(shared->time_namespace))
        self.clock_offset = measured_offset(shared);
    else if (own || !has_maker)
        self.clock_offset = READ_ONCE(shared->clock_offset);
}

/* A child in its maker's namespaces is spared system calls that a sandbox may forbid. */
static bool is_plain_child(const struct shared *shared, uint32_t parent, uint32_t maker)
{
    return maker && parent + self.foreign == maker &&
           llabs((int64_t)(measured_offset(shared) - self.clock_offset)) < SHIFT_NS;
}

static bool post_to(struct mailbox *mailbox, const struct fallback_message *message,
                    const struct piece *pieces, const struct piece *end)
{
    uint64_t nobody = 0;
    if (READ_ONCE(mailbox->holder) ||
        !__atomic_compare_exchange_n(&mailbox->holder, &nobody, (uint32_t)message->ids, false,
                                     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return false;
    uint64_t at = READ_ONCE(mailbox->head),
             used = at - __atomic_load_n(&mailbox->tail, __ATOMIC_ACQUIRE);
    bool fits = used <= MAILBOX_WORDS - MESSAGE_WORDS - message->words;
    if (fits) {
        mailbox->words[at++ % MAILBOX_WORDS] = (uint64_t)message->cpu << 32 | message->words;
        mailbox->words[at++ % MAILBOX_WORDS] = message->ids;
        for (const struct piece *piece = pieces; piece < end; piece++) {
            for (uint64_t i = 0; i < piece->words; i++)
                __builtin_memcpy(&mailbox->words[at++ % MAILBOX_WORDS],
                                 (const char *)piece->from + 8 * i, 8);
        }
        __atomic_store_n(&mailbox->head, at, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&mailbox->holder, 0, __ATOMIC_RELEASE);
    return fits;
}

static bool post(struct shared *shared, uint64_t ids, const struct hook *hook, bool wide,
                 uint64_t time)
{
    struct thread *thread = this_thread();
    ENCODED(encoded, hook);
    swtrace_encode(&encoded, hook, wide);
    set_time(&encoded, time);
    int saved_errno = errno, cpu = sched_getcpu();
    errno = saved_errno;
    struct fallback_message message = {encoded.length / 8, cpu < 0 ? 0 : cpu, ids};
    uint32_t first = READ_ONCE(thread->last_mailbox) ?: (uint32_t)ids;
    for (uint32_t mailbox = first; mailbox != first + MAILBOXES; mailbox++) {
        if (post_to(&shared->mailboxes[mailbox % MAILBOXES], &message, encoded.pieces + 1,
                    encoded.end)) {
            WRITE_ONCE(thread->last_mailbox, mailbox);
            return true;
        }
    }
    __atomic_fetch_add(is_marker_major(hook->major) ? &shared->lost_hooks : &shared->lost_messages,
                       1, __ATOMIC_RELAXED);
    return false;
}

static uint64_t trace_time(void)
{
    return clock_ns(CLOCK_MONOTONIC) - self.clock_offset;
}

static bool post_notice(struct shared *shared, uint64_t ids, uint32_t minor, uint32_t count,
                        const uint64_t *values, uint64_t lead)
{
    return post(shared, ids,
                &(struct hook){PROBE_HOOK, NRM2_MAJOR_BOOK, minor, count, .values = values}, false,
                trace_time() - lead);
}

bool swtrace_shared_hello(void)
{
    struct shared *shared = swtrace_mapped.shared;
    if (!shared)
        return false;
    uint32_t own = syscall(SYS_getpid), parent = syscall(SYS_getppid), maker = self.pid;
    if (!READ_ONCE(swtrace_process.greeted) && !is_plain_child(shared, parent, maker))
        compare_namespaces(shared, maker);
    uint32_t pid = own + self.foreign;
    bool forked = maker && maker != pid;
    bool posted = post_notice(shared, nrm2_ids(pid, pid), NOTICE_PROCESS, 4,
                              (uint64_t[]){forked ? maker : parent + self.foreign, forked,
                                           own | HELLO_CLAIMED, (uintptr_t)swtrace_join},
                              PROCESS_LEAD_NS);
    self.pid = pid;
    __atomic_store_n(&swtrace_process.greeted, 1, __ATOMIC_RELEASE);
    return posted;
}

static uint64_t own_ids(void)
{
    return nrm2_ids(self.pid, syscall(SYS_gettid) + self.foreign);
}

void swtrace_shared_identify(struct thread *thread, struct shared *shared)
{
    /* Threads that come together may both say hello, which does no harm. */
    if (!__atomic_load_n(&swtrace_process.greeted, __ATOMIC_ACQUIRE))
        swtrace_shared_hello();
    if (thread == &swtrace_stateless)
        return;
    uint64_t ids = own_ids();
    thread->namespace_offset = self.clock_offset;
    if (ids != thread->ids && (uint32_t)ids != self.pid)
        post_notice(shared, ids, NOTICE_THREAD, 0, NULL, THREAD_LEAD_NS);
    thread->ids = ids;
}

void swtrace_shared_write(struct thread *thread, struct shared *shared, const struct hook *hook,
                          bool wide)
{
    if (thread == &swtrace_stateless)
        post(shared, own_ids(), hook, wide, trace_time());
    else
        post(shared, thread->ids, hook, wide, advance(thread, trace_time()));
    thread->clock = &swtrace_no_clock;
}

bool swtrace_shared_site(struct shared *shared, const struct probe_site *site)
{
    struct hook hook = {.major = NRM2_MAJOR_MTE,
                        .minor = NRM2_MTE_SITE,
                        .value_count = 2,
                        .buffer_count = site->file.address ? 2 : 1,
                        .values = (uint64_t[]){site->number, site->line},
                        .buffers = (struct probe_buffer[]){site->name, site->file}};
    return post(shared, nrm2_ids(self.pid, self.pid), &hook, false, trace_time() - SITE_LEAD_NS);
}
