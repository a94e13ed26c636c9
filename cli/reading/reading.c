/* A reading command's way through a trace, from opening it to the exit status. */
#include "cli/reading/reading.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "post/report/listing.h"

#define HOOKS_PER_CHECK 1024
#define PROGRESS_AFTER_MS 500
#define PROGRESS_EVERY_MS 100

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static uint64_t after_start(const struct reading *reading, uint64_t span)
{
    uint64_t time;
    return __builtin_add_overflow(reading->info->start_time, span, &time) ? UINT64_MAX : time;
}

static bool open_translator(struct reading *reading)
{
    char message[TRANSLATE_MESSAGE_SIZE];
    reading->translator = translate_open(reading->trace, &reading->translation, message);
    if (!reading->translator) {
        cli_say("%s", message);
        nrm2_close(reading->trace);
    }
    return reading->translator;
}

static void warn(const char *sentence)
{
    cli_say("warning: %s", sentence);
}

bool reading_open(struct reading *reading, const char *path, unsigned flags)
{
    translation_configure(reading);
    if (!reading_open_input(reading, path, flags) || !open_translator(reading)) {
        reading_free_options(reading);
        return false;
    }
    reading->info = nrm2_get_info(reading->trace);
    reading->kernel.arch = nrm2_arch_of(reading->info->architecture);
    reading->selection.kernel = &reading->kernel;
    reading->selection.sites = &reading->sites;
    reading->selection.translator = &reading->translator;
    reading->from = reading->has_from ? after_start(reading, reading->from) : 0;
    reading->to = reading->has_to ? after_start(reading, reading->to) : UINT64_MAX;
    if (reading->has_from)
        nrm2_seek(reading->trace, reading->from, NRM2_SEEK_KEEP_MTE);
    reading->wants_progress = isatty(STDERR_FILENO);
    reading->next_progress = now_ms() + PROGRESS_AFTER_MS;
    /* The warnings are still due after `| head`. */
    signal(SIGPIPE, SIG_IGN);
    reading_output_standard(reading);
    return true;
}

static void show_progress(struct reading *reading)
{
    uint64_t now = now_ms();
    if (now < reading->next_progress)
        return;
    reading->next_progress = now + PROGRESS_EVERY_MS;
    reading->shows_progress = true;
    fprintf(stderr, "\rswtrace: reading, %" PRIu64 "%%\033[K",
            100 * reading->info->bytes_read / reading->info->file_size);
}

void reading_clear_progress(struct reading *reading)
{
    if (reading->shows_progress)
        fputs("\r\033[K", stderr);
    reading->shows_progress = false;
}

static __attribute__((noinline)) bool note_names(struct reading *reading,
                                                 const struct nrm2_hook *hook)
{
    bool is_fact = hook->major == NRM2_MAJOR_FACT;
    reading->generation++;
    if (!is_fact)
        translator_note(reading->translator, hook);
    if (is_fact ? kernel_names_note(&reading->kernel, hook)
                : threads_note(&reading->threads, hook) && sites_note(&reading->sites, hook))
        return true;
    cli_say("cannot read %s: out of memory for the names of %s", reading->name,
            is_fact ? "events" : "threads and markers");
    reading->failed = true;
    return false;
}

const struct nrm2_hook *reading_next(struct reading *reading)
{
    for (const struct nrm2_hook *hook; (hook = nrm2_next(reading->trace));) {
        if (++reading->hooks_read % HOOKS_PER_CHECK == 0) {
            if (reading->out.error)
                return NULL;
            if (reading->wants_progress)
                show_progress(reading);
        }
        if (hook->time > reading->to)
            return NULL;
        if ((hook->major == NRM2_MAJOR_MTE || hook->major == NRM2_MAJOR_FACT) &&
            !note_names(reading, hook))
            return NULL;
        if (hook->time >= reading->from &&
            (!reading->selection.narrowed || selection_matches(&reading->selection, hook))) {
            if (hook->major == NRM2_MAJOR_TPROF && reading->profile)
                profile_note(reading->profile, reading->translator, &reading->threads, hook);
            return hook;
        }
    }
    return NULL;
}

void reading_finish(struct reading *reading)
{
    while (reading_next(reading))
        continue;
    reading_clear_progress(reading);
}

void reading_rewind(struct reading *reading)
{
    char message[TRANSLATE_MESSAGE_SIZE];
    struct translator *fresh = translate_open(reading->trace, &reading->translation, message);
    if (!fresh) {
        cli_say("%s", message);
        reading->failed = true;
        return;
    }
    translator_free(reading->translator);
    reading->translator = fresh;
    threads_free(&reading->threads);
    sites_free(&reading->sites);
    selection_forget_names(&reading->selection);
    nrm2_seek(reading->trace, reading->from, NRM2_SEEK_KEEP_MTE);
}

void reading_will_list(struct reading *reading)
{
    /* Progress would run into the rows on a terminal, or into a pager behind a pipe. */
    if (isatty(reading->out.fd) || lseek(reading->out.fd, 0, SEEK_CUR) < 0)
        reading->wants_progress = false;
}

void reading_list(struct reading *reading)
{
    reading_will_list(reading);
    struct listing listing = {.translator = reading->translator, .sites = &reading->sites};
    listing_open(&listing, &reading->out, reading->format, reading->info, &reading->threads,
                 &reading->kernel);
    for (const struct nrm2_hook *hook; (hook = reading_next(reading));) {
        listing.generation = reading->generation;
        listing_add(&listing, hook);
    }
}

int reading_close(struct reading *reading)
{
    reading_clear_progress(reading);
    reading_output_end(reading);
    translate_warn(reading->translator, warn);
    int status = reading_warn(reading->name, reading->trace);
    if (translator_failed(reading->translator))
        status =
            cli_fail("cannot read %s: out of memory for the names of functions", reading->name);
    nrm2_close(reading->trace);
    translator_free(reading->translator);
    threads_free(&reading->threads);
    sites_free(&reading->sites);
    kernel_names_free(&reading->kernel);
    reading_free_options(reading);
    return reading->failed ? STATUS_FAILED : status;
}
