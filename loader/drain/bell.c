#include "loader/drain/bell.h"

#include <bpf/libbpf.h>

#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "loader/attach/pins.h"
#include "loader/common/thread.h"

struct bell_relay {
    struct registry_entry *entry;
    struct ring_buffer *signals;
    int map, stop;
    bool hurries;
    pthread_t thread;
};

void bell_ring(struct registry_entry *entry)
{
    __atomic_add_fetch(&entry->bell, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &entry->bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static int take_word(void *context, void *data, size_t size)
{
    struct bell_relay *relay = context;
    uint64_t word = *(const uint64_t *)data;
    (void)size;
    if (word)
        WRITE_ONCE(relay->entry->outsiders[word % OUTSIDERS], word);
    else
        bell_ring(relay->entry);
    return 0;
}

static void *relay_signals(void *context)
{
    struct bell_relay *relay = context;
    struct pollfd sources[] = {{relay->stop, POLLIN, 0}, {relay->map, POLLIN, 0}};
    if (relay->hurries)
        thread_hurry();
    while (TEMP_FAILURE_RETRY(poll(sources, 2, -1)) > 0 && !sources[0].revents)
        ring_buffer__consume(relay->signals);
    return NULL;
}

static void free_relay(struct bell_relay *relay)
{
    ring_buffer__free(relay->signals);
    close_if_open(relay->map);
    close_if_open(relay->stop);
    free(relay);
}

int bell_relay_start(struct facility *facility, struct bell_relay **result)
{
    if (facility->state->power == POWER_NONE)
        return 0;
    struct bell_relay *relay = malloc(sizeof *relay);
    if (!relay)
        return loader_fail(ENOMEM, "%m");
    *relay = (struct bell_relay){registry_entry(facility), .map = pin_open(facility, "bell"),
                                 .stop = eventfd(0, EFD_CLOEXEC),
                                 .hurries = facility->state->traits.has_recorder};
    if (relay->map >= 0 && relay->stop >= 0)
        relay->signals = ring_buffer__new(relay->map, take_word, relay, NULL);
    int code =
        relay->signals ? thread_start(&relay->thread, "swtrace-bell", relay_signals, relay) : errno;
    if (code)
        free_relay(relay);
    *result = code ? NULL : relay;
    return code ? loader_fail(code, "cannot listen to the BPF programs: %m") : 0;
}

void bell_relay_stop(struct bell_relay *relay)
{
    if (!relay)
        return;
    eventfd_write(relay->stop, 1);
    pthread_join(relay->thread, NULL);
    free_relay(relay);
}
