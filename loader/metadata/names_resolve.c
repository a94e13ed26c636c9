/* From a file's addresses to places in modules, and from those to the hooks that name them. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loader/metadata/mte.h"
#include "loader/metadata/names.h"
#include "loader/output/output_file.h"
#include "loader/probes/globs.h"
#include "names/kept.h"
#include "nrm2/reader/reader.h"

#define SECONDS_PER_MODULE 20

struct address {
    uint64_t address;
    uint32_t pid;
    bool placed;
};

struct addresses {
    struct address *items;
    size_t count;
};

static bool decode(const struct record *record, struct nrm2_hook *hook,
                   struct nrm2_buffer buffers[NRM2_MAX_BUFFERS])
{
    *hook = (struct nrm2_hook){.time = record->time,
                               .major = nrm2_word_major(record->word),
                               .minor = nrm2_word_minor(record->word),
                               .raw = &record->word,
                               .buffers = buffers};
    return nrm2_decode_payload(hook, buffers);
}

static int compare(const void *left, const void *right)
{
    const struct address *a = left, *b = right;
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

static struct addresses take_wants(struct names *names, const struct records *wants)
{
    struct addresses list = {calloc(wants->size / sizeof(struct record) + 1, sizeof *list.items),
                             0};
    struct kept_reader reader = {.names = names};
    FOR_EACH_RECORD (record, wants) {
        struct nrm2_hook hook;
        struct nrm2_buffer buffers[NRM2_MAX_BUFFERS];
        if (!decode(record, &hook, buffers))
            continue;
        if (hook.minor == NRM2_BOOK_CALLER && hook.value_count && list.items)
            list.items[list.count++] = (struct address){hook.values[0], record->ids >> 32, false};
        kept_read(&reader, &hook);
    }
    free(reader.block);
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, compare);
    return list;
}

/* Makes spots of the process's addresses from `start` to `end` that are mapped now. */
static void place(struct names *names, struct addresses list, uint32_t pid, uint64_t start,
                  uint64_t end)
{
    size_t low = 0;
    for (size_t high = list.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare(&list.items[middle], &(struct address){start, pid, false}) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < list.count && list.items[low].pid == pid && list.items[low].address < end; low++) {
        struct address *item = &list.items[low];
        if (names_region(names, pid, item->address))
            item->placed |= names_locate(names, pid, item->address) != NULL;
    }
}

/* Addresses have no times, so each gets a spot in every module that has ever been mapped there. */
static void replay(const struct facility *facility, struct names *names, struct addresses list)
{
    struct records log;
    mte_read(facility, 0, &log);
    uint64_t size = 0;
    FOR_EACH_RECORD (record, &log) {
        struct nrm2_hook hook;
        struct nrm2_buffer buffers[NRM2_MAX_BUFFERS];
        if (!decode(record, &hook, buffers) || hook.major != NRM2_MAJOR_MTE)
            continue;
        translator_note(&names->translator, &hook);
        if (hook.minor == NRM2_MTE_MAPPING)
            size = hook.values[1];
        else if (hook.minor == NRM2_MTE_MAPPING_FILE)
            place(names, list, record->ids >> 32, hook.values[0], hook.values[0] + size);
        else if (hook.minor == NRM2_MTE_TASK && !(hook.values[2] & NRM2_TASK_THREAD))
            place(names, list, hook.values[0], 0, UINT64_MAX);
    }
    records_free(&log);
    for (size_t i = 0; i < list.count; i++) {
        if (!list.items[i].placed)
            names_locate(names, list.items[i].pid, list.items[i].address);
    }
}

/* Of a function's names, the trace gets the one that --function has asked for. */
static int choose_name(const void *settings, const char *path, struct binary *binary,
                       const struct symbol *symbol)
{
    return function_wanted_name(settings, path, binary, symbol);
}

/* A translator with a spot for each of the file's addresses. NULL when there is none. */
static struct names *wanted_spots(const struct facility *facility, bool of_output)
{
    struct records wants = names_wants(facility, of_output);
    struct names *names =
        wants.size ? names_of(translator_new(&(struct translator_options){0})) : NULL;
    if (names) {
        names->same_kernel = names->same_boot = true;
        names->unix_offset = facility->state->created_unix - facility->state->created;
        names->facility = facility->folder;
        /* A copy, since the child that finds the names does not have the state mapped. */
        struct facility_settings *settings = names_allocate(names, sizeof *settings);
        if (settings) {
            *settings = facility->state->settings;
            names->choose_name = choose_name;
            names->choice_context = settings;
        }
        struct addresses list = take_wants(names, &wants);
        replay(facility, names, list);
        free(list.items);
    }
    records_free(&wants);
    return names;
}

static int add_record(void *records, const struct nrm2_new_hook *hook)
{
    records_add(records, 0, hook);
    return 0;
}

void names_fold(struct facility *facility)
{
    struct names *names = facility->state->output_file.open ? wanted_spots(facility, true) : NULL;
    if (!names)
        return;
    struct records wants = {0};
    for (const struct image *image = names->image_list; image; image = image->next)
        kept_write(image, KEPT_ALL, 0, add_record, &wants);
    names_replace_wants(facility, &wants);
    records_free(&wants);
    translator_free(&names->translator);
}

static void name_image(struct names *names, struct image *image, uint64_t time,
                       struct records *result)
{
    for (struct spot *spot = image->spots; spot; spot = spot->next) {
        names_find_function(names, spot);
        names_find_lines(names, spot);
    }
    kept_write(image, KEPT_KNOWN, time, add_record, result);
}

/* In the child. `reached` is shared: the image at work, and NULL when all are in `fd`. */
static _Noreturn void name_images(struct names *names, struct image **reached, uint64_t time,
                                  int fd)
{
    sigset_t signals;
    sigfillset(&signals);
    for (const int *fatal = (const int[]){SIGALRM, SIGABRT, SIGSEGV, SIGBUS, SIGFPE, 0}; *fatal;
         fatal++) {
        signal(*fatal, SIG_DFL);
        sigdelset(&signals, *fatal);
    }
    sigprocmask(SIG_SETMASK, &signals, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (; *reached; __atomic_store_n(reached, (*reached)->next, __ATOMIC_RELEASE)) {
        struct records hooks = {0};
        alarm(SECONDS_PER_MODULE);
        name_image(names, *reached, time, &hooks);
        alarm(0);
        if (hooks.size && write(fd, hooks.bytes, hooks.size) != (ssize_t)hooks.size)
            break;
        records_free(&hooks);
        names_close_image(*reached);
    }
    *reached = NULL;
    _exit(0);
}

/*
 * Binaries are other people's, and libdw is not proof against them. So a child reads them: when it
 * dies or takes too long, the next goes on without that module's lines, and then without the
 * module. Returns the first image that no child could be started for.
 */
static struct image *name_in_children(struct names *names, uint64_t time, struct records *result)
{
    struct image *rest = names->image_list;
    struct image **reached =
        mmap(NULL, sizeof(void *), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (reached == MAP_FAILED)
        return rest;
    int fd = memfd_create("swtrace names", MFD_CLOEXEC);
    for (pid_t child; fd >= 0 && (*reached = rest) && (child = fork()) >= 0;) {
        if (!child)
            name_images(names, reached, time, fd);
        /* It has ended even if the program that hosts the loader has reaped it. */
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
        }
        if ((rest = *reached))
            rest->debug_problem = DEBUG_READER_DIED;
        if (rest && rest->skip_lines)
            rest = rest->next;
        else if (rest)
            rest->skip_lines = true;
    }
    if (fd >= 0) {
        names_read_records(fd, result);
        close(fd);
    }
    munmap(reached, sizeof(void *));
    return rest;
}

/* Frees the translator. */
static struct records name_all(const struct facility *facility, struct names *names, uint64_t time)
{
    struct records result = {0};
    names_ask_kernel(facility, names);
    for (struct image *image = name_in_children(names, time, &result); image; image = image->next) {
        image->skip_lines = true;
        name_image(names, image, time, &result);
    }
    translator_free(&names->translator);
    result.dropped = 0;
    return result;
}

struct records names_prepare(struct facility *facility)
{
    struct names *names = NULL;
    if (facility_lock(facility))
        return (struct records){0};
    if (facility->state->tracing != NRM2_STATE_OFF && output_file_advance(facility, true) >= 0 &&
        facility->state->output_file.open)
        names = wanted_spots(facility, true);
    facility_unlock(facility, 0);
    return names ? name_all(facility, names, 0) : (struct records){0};
}

/* The few addresses that have come since get functions only: DWARF would keep the drain waiting. */
static void take_prepared(struct names *names, const struct records *prepared)
{
    free(take_wants(names, prepared).items);
    for (struct image *image = names->image_list; image; image = image->next) {
        image->skip_lines = image->was_found = image->is_kept;
        image->is_kept = false;
    }
}

struct records names_resolve(struct sink *sink, uint64_t time)
{
    struct facility *facility = sink->facility;
    struct names *names = wanted_spots(facility, sink_is_output(sink));
    if (!names)
        return (struct records){0};
    if (sink_is_output(sink))
        take_prepared(names, &facility->prepared_names);
    /* The rest of a snapshot depends on nothing that others change. */
    bool lets_drain_run = !sink_is_output(sink) && facility->state->tracing != NRM2_STATE_OFF;
    if (lets_drain_run)
        facility_unlock(facility, 0);
    struct records result = name_all(facility, names, time);
    if (lets_drain_run)
        robust_lock(&facility->state->lock, true);
    return result;
}
