#include "cli/record_flight.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/facility.h"
#include "cli/trigger_words.h"
#include "loader/clock.h"
#include "post/output.h"

static struct flight *volatile signalled;

static void on_signal(int signal)
{
    (void)signal;
    if (signalled)
        flight_request(signalled);
}

int flight_log_open(struct flight_log *log, const struct record_options *options,
                    struct facility *facility)
{
    log->options = options;
    if (!options->settings.triggered)
        return 0;
    int result = flight_open(facility, &options->flight, &log->flight);
    signalled = log->flight;
    signals_catch_request(on_signal);
    return result;
}

static void clear_live_line(void)
{
    if (tcgetpgrp(STDERR_FILENO) == getpgrp())
        fputs("\033[K", stderr);
}

static int say_saved(struct flight_log *log, bool wait)
{
    static struct flight_news news;
    while (flight_next_news(log->flight, wait, &news)) {
        if (news.result.status)
            return loader_fail(EIO, "%s", news.result.error);
        log->saved++;
        remote_snapshot_saved();
        memcpy(log->latest, news.result.path, sizeof log->latest);
        if (log->options->quiet)
            continue;
        const struct firing *firing = &news.firing;
        const struct trigger *trigger = &log->options->flight.triggers.items[firing->trigger];
        struct nrm2_trigger fact = {.kind = trigger->kind,
                                    .time = firing->time,
                                    .start = firing->start,
                                    .number = firing->number,
                                    .pid = firing->ids >> 32,
                                    .tid = firing->ids,
                                    .open = firing->open,
                                    .text = trigger->text,
                                    .detail = news.detail};
        clear_live_line();
        cli_say("saved %s, %s: %s", news.result.path,
                describe_file((char[64]){0}, &news.result.file),
                trigger_words((char[TRIGGER_WORDS]){0}, &fact));
    }
    return 0;
}

int flight_log_news(struct flight_log *log)
{
    if (!log->flight)
        return 0;
    int result = say_saved(log, false);
    struct flight_totals totals = flight_totals(log->flight);
    /* A recorder that is left running may never get to its summary. */
    if (totals.watch.misses && !log->said_missed) {
        clear_live_line();
        cli_say("warning: the program writes faster than the triggers are tested, so one may be "
                "missed; use larger buffers (-s) or fewer events");
    }
    if (totals.too_many && !log->said_enough) {
        clear_live_line();
        cli_say("warning: --snapshots %s is reached; further triggers are only counted",
                GROUPED(totals.snapshots));
    }
    log->said_missed = totals.watch.misses;
    log->said_enough = totals.too_many;
    return result;
}

int flight_log_finish(struct flight_log *log, const struct child *child)
{
    if (!log->flight)
        return 0;
    int result = flight_finish(log->flight, child->signal ? child->pid : 0, child->signal);
    return result ? result : say_saved(log, true);
}

void flight_log_summarize(const struct flight_log *log, uint64_t duration)
{
    const struct flight_settings *settings = &log->options->flight;
    struct flight_totals totals = flight_totals(log->flight);
    uint64_t suppressed = totals.too_soon + totals.too_many;
    if (suppressed)
        cli_say("warning: %s trigger%s suppressed: %s too soon after another (--trigger-gap), %s "
                "beyond --snapshots",
                GROUPED(suppressed), suppressed == 1 ? " was" : "s were", GROUPED(totals.too_soon),
                GROUPED(totals.too_many));
    if (totals.watch.misses)
        cli_say("warning: about %s bytes of hooks, in %s stretch%s, were overwritten before they "
                "were tested for triggers; use larger buffers (-s) or fewer events",
                GROUPED(totals.watch.missed_bytes), GROUPED(totals.watch.misses),
                totals.watch.misses == 1 ? "" : "es");
    if (totals.watch.untracked)
        cli_say("warning: %s spans were not timed, because too many were open at once",
                GROUPED(totals.watch.untracked));
    if (log->options->quiet)
        return;
    for (uint32_t i = 0; i < settings->triggers.count; i++) {
        if (totals.watch.unmatched >> i & 1)
            cli_say("no marker has the name in --trigger '%s', and no function, call or probe of "
                    "that name ran that long",
                    settings->triggers.items[i].text);
    }
    double seconds = (double)duration / NS_PER_SECOND;
    if (log->saved)
        cli_say("saved %s snapshot%s in %.2f s", GROUPED(log->saved), log->saved == 1 ? "" : "s",
                seconds);
    else
        cli_say("no trigger fired in %.2f s, so nothing was written", seconds);
}

void flight_log_close(struct flight_log *log)
{
    signalled = NULL;
    flight_close(log->flight);
}
