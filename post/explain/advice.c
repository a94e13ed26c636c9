/* What to record so that the explanation can say more. No line depends on the interval. */
#include "nrm2/codes.h"
#include "post/explain/words.h"

#define FEW_SAMPLES 3

static bool is_large(const struct words *words, uint64_t time)
{
    return 4 * time > words->slow->of.end - words->slow->of.start;
}

static void advise_on_running(const struct words *words)
{
    const bool *has = words->explainer->has_major;
    if (words->slow->samples < FEW_SAMPLES)
        say(words, has[NRM2_MAJOR_TPROF]
                       ? "To see which functions ran, take more samples: record -F 10000.\n"
                       : "To see which functions ran, record with tprof in -e, as by default, and "
                         "-F 10000.\n");
    if (is_faulting(words->slow) && !has[NRM2_MAJOR_FAULT])
        say(words, "To count page faults, record with -e " DEFAULT_EVENTS ",fault.\n");
}

static bool takes_a_file(const char *call)
{
    static const char *const parts[] = {"read", "write",   "recv",   "send",  "open",
                                        "sync", "connect", "accept", "flock", "fcntl"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strstr(call, parts[i]))
            return true;
    }
    return false;
}

static void advise_on_waits(const struct words *words, const struct waits *waits)
{
    const char *call = call_of(words, &waits->longest);
    if (call && !strcmp(call, "futex") && !waits->longest.primitive)
        say(words, "To name the lock behind futex(), build with swtrace/pthread.h.\n");
    else if (call && takes_a_file(call) && !words->explainer->has_major[NRM2_MAJOR_SYSCALL])
        say(words, "To see a call's descriptor or path in dump, record with -e " DEFAULT_EVENTS
                   ",syscall:wide.\n");
}

void write_advice(const struct words *words)
{
    const struct evidence *slow = words->slow;
    const struct nrm2_totals *totals = nrm2_get_info(words->explainer->setup.trace)->totals;
    if (!states_have_sched(words->explainer->states))
        say(words,
            "To tell running from waiting, record with sched in -e, as by default, and as root.\n");
    else if (slow->parts[THREAD_UNKNOWN] && (totals->lost || totals->wrapped))
        say(words, "Hooks were lost or overwritten; to keep them, record with a larger -s.\n");
    else if (slow->parts[THREAD_UNKNOWN] && totals->unseen_dispatches)
        say(words, "The kernel did not report some dispatches, which leaves time unknown.\n");
    if (is_large(words, slow->parts[THREAD_RUNNING]))
        advise_on_running(words);

    const struct sum *rival;
    bool outside = is_large(words, slow->parts[THREAD_RUNNABLE]) &&
                   sums_top(&slow->rivals, &rival, 1) && rival->b;
    for (size_t i = 0; i < slow->wait_count; i++) {
        const struct waits *waits = slow->waits[i];
        if (is_large(words, waits->total)) {
            advise_on_waits(words, waits);
            outside |= waits->links && waits->chain[waits->links - 1].who.outside;
        }
    }
    if (outside)
        say(words, "To see what other processes did, record the whole machine with -a.\n");
}
