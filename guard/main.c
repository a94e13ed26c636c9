/*
 * swtrace-guard FOLDER: holds the uprobes of the facility in that folder. guard/table.h says why.
 * The facility starts the guard. The command returns once the guard is at work in the background,
 * or with an errno.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "guard/table.h"

#define IDLE_MS 1000
#define UNLEASED_MS 10
#define THREAD_STACK (128 << 10)

/* The descriptors of one entry. */
struct holding {
    struct guard_entry *entry;
    enum guard_state outcome;
    bool leased;
    struct stat before;
    int file, link_count, links[];
};

static struct guard_table *table;
static struct holding *holdings[GUARD_ENTRIES];
static uint32_t used, unleased;

static void set_state(struct guard_entry *entry, enum guard_state state)
{
    __atomic_store_n(&entry->state, state, __ATOMIC_RELEASE);
    if (state != GUARD_FREE)
        __atomic_add_fetch(&table->changes, 1, __ATOMIC_RELEASE);
}

/* The file is closed last, because closing ends the lease and lets a waiting writer go on. */
static void *detach(void *context)
{
    struct holding *holding = context;
    for (int i = 0; i < holding->link_count; i++)
        close(holding->links[i]);
    set_state(holding->entry, holding->outcome);
    close(holding->file);
    free(holding);
    return NULL;
}

/* Detaches on a thread: the kernel can take many seconds, and other files must not wait. */
static void release(uint32_t index, enum guard_state outcome)
{
    struct holding *holding = holdings[index];
    if (!holding)
        return;
    holdings[index] = NULL;
    unleased -= !holding->leased;
    holding->outcome = outcome;
    if (outcome == GUARD_DETACHED)
        set_state(holding->entry, GUARD_DETACHING);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attributes, detach, holding))
        detach(holding);
    pthread_attr_destroy(&attributes);
}

/* A killed process's files are released from the highest descriptor down; links must go first. */
static int move_above(int fd, int lowest)
{
    int moved = fd > lowest ? -1 : fcntl(fd, F_DUPFD, lowest);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

static void hold(const struct guard_message *message, const int *fds, int count, bool whole)
{
    struct holding *holding = calloc(1, sizeof *holding + count * sizeof *fds);
    if (!holding)
        _exit(ENOMEM);
    holding->entry = &table->entries[message->entry];
    holding->leased = message->order == GUARD_HOLD_LEASED;
    holding->file = count ? fds[0] : -1;
    for (int i = 1; i < count; i++)
        holding->links[holding->link_count++] = move_above(fds[i], holding->file);
    fstat(holding->file, &holding->before);
    if (holding->leased)
        fcntl(holding->file, F_SETOWN, getpid());
    /* The sender also marks the entry, but may be killed first. */
    __atomic_compare_exchange_n(&holding->entry->state, &(uint32_t){GUARD_FREE}, GUARD_ATTACHED,
                                false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    holdings[message->entry] = holding;
    unleased += !holding->leased;
    used = message->entry < used ? used : message->entry + 1;
    if (!whole)
        release(message->entry, GUARD_DETACHED);
}

/* Returns false when the guard is told to quit. */
static bool take_messages(int inbox)
{
    for (;;) {
        struct guard_message message;
        union guard_descriptors control = {.room = {0}};
        struct msghdr envelope = {.msg_iov = &(struct iovec){&message, sizeof message},
                                  .msg_iovlen = 1,
                                  .msg_control = &control,
                                  .msg_controllen = sizeof control};
        if (recvmsg(inbox, &envelope, 0) != sizeof message || message.entry >= GUARD_ENTRIES)
            return true;
        if (message.order == GUARD_QUIT)
            return false;
        size_t size = envelope.msg_controllen ? control.header.cmsg_len - CMSG_LEN(0) : 0;
        if (message.order == GUARD_RELEASE)
            release(message.entry, GUARD_FREE);
        else if (message.order == GUARD_RENEW)
            release(message.entry, GUARD_DETACHED);
        else
            hold(&message, (const int *)CMSG_DATA(&control.header), (int)(size / sizeof(int)),
                 !(envelope.msg_flags & MSG_CTRUNC));
    }
}

static bool is_being_changed(const struct holding *holding)
{
    struct stat now;
    if (holding->leased)
        return fcntl(holding->file, F_GETLEASE) != F_RDLCK;
    return fstat(holding->file, &now) || now.st_size != holding->before.st_size ||
           now.st_mtim.tv_sec != holding->before.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != holding->before.st_mtim.tv_nsec;
}

/*
 * Runs until the guard is told to quit, the recorder ends, or somebody removes the folder by hand.
 */
static void serve(int table_fd, int inbox, int signals, int recorder)
{
    struct stat file;
    struct signalfd_siginfo signal = {0};
    struct pollfd waits[] = {{signals, POLLIN, 0}, {recorder, POLLIN, 0}};
    while (take_messages(inbox) && !waits[1].revents && signal.ssi_signo != SIGTERM &&
           !fstat(table_fd, &file) && file.st_nlink) {
        for (uint32_t i = 0; i < used; i++) {
            if (holdings[i] && is_being_changed(holdings[i]))
                release(i, GUARD_DETACHED);
        }
        if (poll(waits, 2, unleased ? UNLEASED_MS : IDLE_MS) <= 0 ||
            read(signals, &signal, sizeof signal) < 0)
            signal.ssi_signo = 0;
    }
    for (uint32_t i = 0; i < used; i++)
        release(i, GUARD_DETACHED);
}

static int open_inbox(void)
{
    struct sockaddr_un address = {AF_UNIX, GUARD_SOCKET};
    int inbox = socket(AF_UNIX, SOCK_DGRAM, 0);
    umask(077);
    unlink(GUARD_SOCKET);
    return inbox < 0 || bind(inbox, (const struct sockaddr *)&address, sizeof address) ||
                   fcntl(inbox, F_SETSIG, GUARD_SIGNAL) ||
                   fcntl(inbox, F_SETFL, O_ASYNC | O_NONBLOCK)
               ? -1
               : inbox;
}

/* A service manager stops all of a recorder's processes at once, and the recorder must go first. */
static int open_signals(bool has_recorder)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, GUARD_SIGNAL);
    if (!has_recorder)
        sigaddset(&signals, SIGTERM);
    return signalfd(-1, &signals, SFD_NONBLOCK);
}

int main(int argc, char **argv)
{
    int recorder = fcntl(GUARD_RECORDER_FD, F_GETFD) < 0 ? -1 : GUARD_RECORDER_FD;
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (argc != 2)
        return EINVAL;
    int table_fd = chdir(argv[1]) ? -1 : open(GUARD_TABLE, O_RDWR | O_NOFOLLOW);
    if (table_fd < 0 || fcntl(table_fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}))
        return errno;
    table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, table_fd, 0);
    int signals = open_signals(recorder >= 0), inbox = open_inbox();
    if (table == MAP_FAILED || signals < 0 || inbox < 0 || daemon(0, 1))
        return errno;
    fcntl(inbox, F_SETOWN, getpid());
    serve(table_fd, inbox, signals, recorder);
    /* The process ends with the last of the detaching threads. */
    close(inbox);
    pthread_exit(NULL);
}
