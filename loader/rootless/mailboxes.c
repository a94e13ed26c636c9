#include "loader/rootless/mailboxes.h"

#include <errno.h>
#include <signal.h>

#include "loader/attach/markers.h"
#include "loader/lanes/check.h"
#include "loader/lanes/ring.h"

/* A record's header, then the CPU and a thread hook, stand in front of a message's copy. */
#define FRONT_WORDS (3 + NRM2_THREAD_HOOK / 8)
#define MOST_WORDS ((NRM2_MAX_HOOK + 2 * NRM2_THREAD_HOOK) / 8)

/* Returns false for a mailbox that has been written over. */
static bool empty_mailbox(struct mailbox *mailbox, uint64_t cutoff, uint32_t cpus,
                          struct records *messages)
{
    uint64_t head = __atomic_load_n(&mailbox->head, __ATOMIC_ACQUIRE),
             tail = READ_ONCE(mailbox->tail);
    if (head == tail)
        return true;
    bool good = head - tail <= MAILBOX_WORDS;
    while (good && tail != head) {
        uint64_t first = READ_ONCE(mailbox->words[tail % MAILBOX_WORDS]), words = (uint32_t)first;
        uint64_t ids = READ_ONCE(mailbox->words[(tail + 1) % MAILBOX_WORDS]);
        uint64_t time = READ_ONCE(mailbox->words[(tail + MESSAGE_WORDS + 1) % MAILBOX_WORDS]);
        good = words >= NRM2_HOOK_HEADER / 8 && words <= MOST_WORDS &&
               MESSAGE_WORDS + words <= head - tail &&
               (time <= cutoff || time - cutoff < NS_PER_SECOND || time <= clock_now());
        if (!good || time > cutoff)
            break;
        uint32_t length = 8 * (FRONT_WORDS + words);
        struct record *copy = records_reserve(messages, sizeof ids + length);
        if (!copy)
            break;
        *copy = (struct record){ids, nrm2_word(length, NRM2_TYPE_OPAQUE, NRM2_MAJOR_BOOK, 0), time};
        copy->payload[0] = (first >> 32) % cpus;
        uint64_t *hooks = copy->payload + 1 + nrm2_encode_thread(copy->payload + 1, time, ids) / 8;
        for (uint64_t i = 0; i < words; i++)
            hooks[i] = READ_ONCE(mailbox->words[(tail + MESSAGE_WORDS + i) % MAILBOX_WORDS]);
        messages->size += record_size(copy);
        tail += MESSAGE_WORDS + words;
    }
    __atomic_store_n(&mailbox->tail, good ? tail : head, __ATOMIC_RELEASE);
    return good;
}

static void free_if_abandoned(struct mailbox *mailbox)
{
    uint64_t holder = READ_ONCE(mailbox->holder);
    if (holder && holder < TASK_IDS && kill((pid_t)holder, 0) && errno == ESRCH)
        __atomic_compare_exchange_n(&mailbox->holder, &holder, 0, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
}

/* `section` is a thread hook and `size` bytes of hooks, none of them newer than `now`. */
static bool passes_check(uint64_t *section, uint32_t size, uint64_t now)
{
    struct check check = {.direct = true, .now = now};
    check_section(section, NRM2_THREAD_HOOK + size, &check);
    return !check.spoiled && check.hooks == 1;
}

/* A site has the form of an application's hook with buffers, and is checked as one. */
static bool take_site(struct records *records, uint64_t ids, uint64_t *section, uint32_t size)
{
    uint64_t *hook = section + NRM2_THREAD_HOOK / 8, word = *hook;
    *hook = nrm2_word(size, NRM2_TYPE_MIXED, NRM2_MAJOR_MARK, 0);
    if (size > 0xFFFF || !passes_check(section, size, hook[1]) || hook[2] != 2 || !(ids >> 32))
        return false;
    *hook = word;
    records_copy(records, ids, hook, hook[1]);
    return true;
}

static bool deliver(struct facility *facility, struct polling *polling, struct record *message,
                    struct records *records, unsigned *posted)
{
    uint64_t *section = message->payload + 1, *hook = section + NRM2_THREAD_HOOK / 8;
    uint32_t size = nrm2_word_length(message->word) - 8 * FRONT_WORDS;
    if (*hook == nrm2_word(size, NRM2_TYPE_MIXED, NRM2_MAJOR_MTE, NRM2_MTE_SITE))
        return take_site(records, message->ids, section, size);
    if (size == NRM2_HOOK_HEADER + 4 * 8 &&
        *hook == nrm2_word(size, NRM2_TYPE_VALUES, NRM2_MAJOR_BOOK, NOTICE_PROCESS)) {
        polling_process(polling, message->ids >> 32, message->time,
                        &(struct hello){hook[2], hook[3], hook[4] & HELLO_CLAIMED}, records);
        RECORDS_ADD(records, message->ids, NRM2_MAJOR_BOOK, NOTICE_STARTED, message->time,
                    NRM2_VALUES(hook[5]));
    } else if (*hook == nrm2_word(size, NRM2_TYPE_VALUES, NRM2_MAJOR_BOOK, NOTICE_THREAD)) {
        polling_thread(polling, message->ids, message->time, records);
    } else if (passes_check(section, size, message->time)) {
        struct ring ring = ring_of(facility, LANE_POSTED, message->payload[0]);
        ring_append(&ring, message->ids, hook, size);
        ++*posted;
    } else {
        return false;
    }
    return true;
}

static uint64_t take_count(uint64_t *count)
{
    return READ_ONCE(*count) ? __atomic_exchange_n(count, 0, __ATOMIC_RELAXED) : 0;
}

static void take_counts(struct facility *facility)
{
    struct shared *shared = facility->shared;
    struct ring ring = ring_of(facility, LANE_POSTED, 0);
    ring_count_losses(&ring, take_count(&shared->lost_hooks));
    facility->state->mte_lost += take_count(&shared->lost_messages);
    if (READ_ONCE(shared->displaced))
        markers_flag_missing(facility->state, "a command under another recorder");
    if (READ_ONCE(shared->unmapped))
        markers_flag_missing(facility->state, "a program that could not map the buffers");
    for (int why = 0; why < NRM2_REFUSALS; why++) {
        uint64_t count = take_count(&shared->refused[why]);
        if (count && facility->gate->active) {
            facility->gate->refused[why] += count;
            facility->gate->refused_major[why] = READ_ONCE(shared->refused_major[why]);
        }
    }
}

unsigned mailboxes_collect(struct facility *facility, struct polling *polling, uint64_t cutoff,
                           struct records *records)
{
    struct shared *shared = facility->shared;
    unsigned posted = 0;
    if (!shared)
        return 0;
    struct state *state = facility->state;
    struct records messages = {0};
    uint64_t *spoiled = &state->output_file.progress.totals.spoiled;
    WRITE_ONCE(shared->unix_offset, clock_unix_offset());
    uint64_t now = clock_now();
    cutoff = MIN(cutoff, now);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (struct mailbox *mailbox = shared->mailboxes; mailbox < shared->mailboxes + MAILBOXES;
         mailbox++) {
        *spoiled += !empty_mailbox(mailbox, cutoff, state->geometry.cpus, &messages);
        free_if_abandoned(mailbox);
    }
    records_sort(&messages);
    FOR_EACH_RECORD (message, &messages)
        *spoiled += !deliver(facility, polling, message, records, &posted);
    records_free(&messages);
    take_counts(facility);
    return posted;
}
