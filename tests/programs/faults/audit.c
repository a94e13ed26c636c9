/*
 * audit [-o EARLIER] LEDGER TRACE...
 * Holds the traces, which are the parts of one recording in any order, against the ledger, and
 * prints counts as shell assignments. The recording owes every hook that was finished; with -o,
 * those in an earlier copy of the ledger, and those that precede a hook that it kept.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/programs/faults/ledger.h"

#define SHOWN 10
#define PRINT(name) printf(#name "=%" PRIu64 " ", name)

static uint64_t written, kept, lost, direct, torn, misattributed, disordered, repeated, uncounted,
    overcounted, incomplete, damaged, late, spoiled;

static struct seen {
    uint8_t *bits;
    uint64_t begun, count, end;
    uint64_t next, time; /* in the present trace */
} seen[ACCOUNTS];

static const struct ledger *map_ledger(const char *path)
{
    void *at = mmap(NULL, sizeof(struct ledger), PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
    if (at == MAP_FAILED) {
        perror(path);
        exit(1);
    }
    return at;
}

static void fault(uint64_t *count, const char *what, const struct nrm2_hook *hook)
{
    if (++*count <= SHOWN)
        fprintf(stderr, "%s: at %" PRIu64 " on CPU %u, lane %u, thread %u/%u, minor %#x\n", what,
                hook->time, hook->cpu, hook->lane, hook->pid, hook->tid, hook->minor);
}

static void take(const struct ledger *book, const struct nrm2_hook *hook)
{
    uint32_t index;
    uint64_t n;
    if (!read_shape(hook, &index, &n) || index >= book->count || n >= seen[index].begun ||
        (hook->minor & SEAL_MASK) != seal_of(index, n)) {
        fault(&torn, "torn", hook);
        return;
    }
    struct seen *own = &seen[index];
    if (hook->tid != book->accounts[index].tid || hook->pid != book->accounts[index].pid)
        fault(&misattributed, "misattributed", hook);
    if (n < own->next || hook->time <= own->time)
        fault(&disordered, "out of order", hook);
    own->next = n + 1;
    own->time = hook->time;
    if (own->bits[n / 8] >> n % 8 & 1) {
        repeated++;
        return;
    }
    own->bits[n / 8] |= 1 << n % 8;
    own->count++;
    own->end = n < own->end ? own->end : n + 1;
    kept++;
    direct += hook->lane == 1;
}

static void read_trace(const struct ledger *book, const char *path)
{
    struct nrm2_damage why;
    struct nrm2_trace *trace = nrm2_open(path, 0, &why);
    if (!trace) {
        fprintf(stderr, "%s: %s\n", path, why.text);
        incomplete++;
        return;
    }
    for (uint32_t i = 0; i < book->count; i++)
        seen[i].next = seen[i].time = 0;
    for (const struct nrm2_hook *hook; (hook = nrm2_next(trace));) {
        if (hook->major == NUMBERED_MAJOR)
            take(book, hook);
    }
    const struct nrm2_damage *damage;
    for (size_t i = 0; (damage = nrm2_get_damage(trace, i)); i++) {
        fprintf(stderr, "%s: %s\n", path, damage->text);
        damaged += damage->kind != NRM2_DAMAGE_TRUNCATED && damage->kind != NRM2_DAMAGE_UNFINISHED;
    }
    const struct nrm2_info *info = nrm2_get_info(trace);
    lost += info->totals->lost;
    late += info->totals->late_count;
    spoiled += info->totals->spoiled;
    incomplete += !info->complete;
    nrm2_close(trace);
}

int main(int argc, char **argv)
{
    const struct ledger *owed = NULL;
    while (getopt(argc, argv, "o:") == 'o')
        owed = map_ledger(optarg);
    if (optind >= argc)
        return 2;
    const struct ledger *book = map_ledger(argv[optind++]);
    owed = owed ? owed : book;
    for (uint32_t i = 0; i < book->count; i++) {
        seen[i].begun = (book->accounts[i].steps + 1) / 2;
        seen[i].bits = calloc(seen[i].begun / 8 + 1, 1);
    }
    while (optind < argc)
        read_trace(book, argv[optind++]);

    /* A hook that a kill interrupted may be kept, be counted as lost, or never have happened. */
    uint64_t begun = 0;
    for (uint32_t i = 0; i < book->count; i++) {
        uint64_t finished = owed->accounts[i].steps / 2;
        written += finished > seen[i].end ? finished : seen[i].end;
        begun += seen[i].begun;
    }
    uncounted = written > kept + lost ? written - kept - lost : 0;
    overcounted = kept + lost > begun ? kept + lost - begun : 0;
    written = kept + lost + uncounted - overcounted;
    PRINT(written);
    PRINT(kept);
    PRINT(lost);
    PRINT(direct);
    PRINT(torn);
    PRINT(misattributed);
    PRINT(disordered);
    PRINT(repeated);
    PRINT(uncounted);
    PRINT(overcounted);
    PRINT(incomplete);
    PRINT(damaged);
    PRINT(late);
    PRINT(spoiled);
    putchar('\n');
    return 0;
}
