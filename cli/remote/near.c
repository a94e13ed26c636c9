/* The near side of `record --target` and `fetch`. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "cli/classic/facility.h"
#include "cli/remote/files.h"
#include "cli/remote/ssh.h"
#include "cli/remote/wire.h"
#include "loader/common/clock.h"

#define DEFAULT_TIMEOUT (60 * NS_PER_SECOND)
#define TICKS_PER_TIMEOUT 8
#define MOMENT_MS 250
#define SSH_PATIENCE_MS 5000
#define CHUNK (32 << 10)

struct near {
    const struct remote_job *job;
    struct ssh ssh;
    struct wire_reader reader;
    struct arrivals arrivals;
    char folder[PATH_MAX]; /* on the target, or empty */
    uint64_t timeout, heard, shown;
    int status; /* the far side's, once `saved` */
    bool greeted, wants_input, saved, removed, failed, silent, line_shown, output_failed;
};

/* The handlers write to ssh themselves, as the main loop may be stuck on a slow output. */
static volatile sig_atomic_t to_far = -1, stop, give_up;

static void on_signal(int signal)
{
    static uint64_t first_stop;
    int saved_errno = errno;
    bool repeated = false;
    if (signal != SIGALRM && signal != SIGUSR1) {
        /* timeout(1) and others send one request twice. */
        repeated = stop;
        if (!repeated)
            first_stop = clock_now();
        else if (clock_now() - first_stop > NS_PER_SECOND)
            give_up = true;
        stop = signal;
    }
    char frame[WIRE_HEADER + 1], letter = wire_signal_letter(signal);
    size_t length = wire_pack(frame, letter ? WIRE_SIGNAL : WIRE_TICK, &letter, letter != 0);
    if (!repeated && write(to_far, frame, length) < 0)
        errno = 0;
    errno = saved_errno;
}

static void catch_signals(const struct near *near)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGUSR1};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, before;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++) {
        sigaction(caught[i], NULL, &before);
        if (caught[i] == SIGHUP ? before.sa_handler != SIG_IGN /* nohup */
                                : caught[i] != SIGUSR1 || near->job->snapshots)
            sigaction(caught[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* A failure shows as the end of ssh's output. */
static void send_frame(struct near *near, enum wire_type type, const void *data, size_t size)
{
    char frame[WIRE_HEADER + CHUNK];
    size_t length = wire_pack(frame, type, data, size);
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    struct pollfd room = {near->ssh.to, POLLOUT, 0};
    for (size_t done = 0; done < length && poll(&room, 1, (int)(near->timeout / NS_PER_MS)) > 0;) {
        ssize_t sent = write(room.fd, frame + done, length - done);
        if (sent < 0 && errno != EAGAIN)
            break;
        done += sent < 0 ? 0 : sent;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static bool send_request(struct near *near)
{
    const struct remote_job *job = near->job;
    char *words = NULL;
    size_t size = 0;
    FILE *request = open_memstream(&words, &size);
    if (!request)
        return !cli_fail("%s", strerror(errno));
    fprintf(request, "version=%d%ccollect=%s%chost=%s%ctimeout=%" PRIu64 "%c", WIRE_VERSION, 0,
            job->collect, 0, job->remote->host, 0, (uint64_t)(near->timeout / NS_PER_MS), 0);
    if (job->remote->folder)
        fprintf(request, "folder=%s%c", job->remote->folder, 0);
    /* The rest of a stream is of no use without its start. */
    if (near->arrivals.file.regular)
        fprintf(request, "rest=keep%c", 0);
    fprintf(request, "--%c", 0);
    for (char **word = job->arguments; word && *word; word++)
        fprintf(request, "%s%c", *word, 0);
    bool made = !fclose(request);
    for (size_t at = 0; made && at < size; at += CHUNK)
        send_frame(near, WIRE_WORDS, words + at, size - at < CHUNK ? size - at : CHUNK);
    free(words);
    if (!made)
        return !cli_fail("%s", strerror(ENOMEM));
    send_frame(near, WIRE_GO, NULL, 0);
    return true;
}

static bool answer_greeting(struct near *near, const struct frame *frame)
{
    char text[128], *release = wire_text(frame, text, sizeof text);
    long oldest = strtol(release, &release, 10), newest = strtol(release, &release, 10);
    if (oldest > WIRE_VERSION || newest < WIRE_VERSION)
        return !cli_fail("swtrace%s on %s speaks protocol %ld to %ld, and this one, %s, speaks %d; "
                         "upgrade the older one",
                         release, near->job->remote->host, oldest, newest, SWTRACE_VERSION,
                         WIRE_VERSION);
    near->greeted = true;
    fcntl(near->ssh.to, F_SETFL, O_NONBLOCK);
    to_far = near->ssh.to;
    uint64_t microseconds = near->timeout / TICKS_PER_TIMEOUT / 1000;
    struct timeval tick = {(time_t)(microseconds / 1000000), (suseconds_t)(microseconds % 1000000)};
    setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, NULL);
    return send_request(near);
}

static void clear_live_line(struct near *near)
{
    if (near->line_shown)
        fputs("\033[K", stderr);
    near->line_shown = false;
}

#define RECEIVED(near) describe_bytes((char[32]){0}, (near)->arrivals.received)

static void show_live_line(struct near *near, uint64_t now)
{
    if (!near->arrivals.received)
        near->shown = now;
    if (near->job->quiet || now - near->shown < MOMENT_MS * NS_PER_MS)
        return;
    near->shown = now;
    near->line_shown = tcgetpgrp(STDERR_FILENO) == getpgrp();
    if (near->line_shown)
        fprintf(stderr, "\rswtrace: %s from %s%s\033[K\r", RECEIVED(near), near->job->remote->host,
                stop ? "; Ctrl-C again gives up" : "");
}

static void print(struct near *near, int fd, const struct frame *frame)
{
    static struct output out;
    clear_live_line(near);
    output_open(&out, fd);
    output_bytes(&out, frame->data, frame->size);
    /* As in `record -- yes | head`, where the command would find the pipe closed. */
    int error = output_flush(&out);
    if (!error || fd != STDOUT_FILENO)
        return;
    send_frame(near, WIRE_OUTPUT_CLOSED, NULL, 0);
    if (error != EPIPE && !near->output_failed)
        near->output_failed = cli_fail("cannot write to standard output: %s", strerror(error));
}

static bool end_file(struct near *near)
{
    struct arrivals *arrivals = &near->arrivals;
    uint64_t before = arrivals->snapshots;
    clear_live_line(near);
    bool ended = arrivals_end(arrivals);
    char text[32];
    if (arrivals->snapshots > before)
        send_frame(near, WIRE_ARRIVED, text,
                   snprintf(text, sizeof text, "%" PRIu64, arrivals->number));
    return ended;
}

static bool take(struct near *near, const struct frame *frame)
{
    char text[64], *rest;
    if (!near->greeted && frame->type == WIRE_HELLO)
        return answer_greeting(near, frame);
    switch (near->greeted ? frame->type : WIRE_NOISE) {
    case WIRE_NOISE:
    case WIRE_ERRORS:
        print(near, STDERR_FILENO, frame);
        return true;
    case WIRE_OUTPUT:
        print(near, strcmp(near->job->output, "-") ? STDOUT_FILENO : STDERR_FILENO, frame);
        return true;
    case WIRE_FOLDER:
        wire_text(frame, near->folder, sizeof near->folder);
        return true;
    case WIRE_WANT_INPUT:
        near->wants_input = near->job->has_command;
        return true;
    case WIRE_FILE: {
        uint64_t number = strtoull(wire_text(frame, text, sizeof text), &rest, 10);
        return arrivals_begin(&near->arrivals, number, strtoull(rest, NULL, 10));
    }
    case WIRE_DATA:
        return arrivals_add(&near->arrivals, frame->data, frame->size);
    case WIRE_FILE_END:
        return end_file(near);
    case WIRE_STATUS:
        near->status = (int)strtol(wire_text(frame, text, sizeof text), NULL, 10);
        near->saved = true;
        send_frame(near, WIRE_SAVED, NULL, 0);
        return true;
    case WIRE_REMOVED:
        near->removed = true;
        return true;
    default:
        return true;
    }
}

/* Reading the terminal from the background would stop this process. */
static bool may_read_input(const struct near *near)
{
    if (!near->wants_input || near->saved)
        return false;
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground < 0 || foreground == getpgrp();
}

static void pass_input(struct near *near)
{
    char data[CHUNK];
    ssize_t size = read(STDIN_FILENO, data, sizeof data);
    if (size < 0 && errno == EAGAIN)
        return;
    near->wants_input = false;
    send_frame(near, WIRE_INPUT, data, size < 0 ? 0 : size);
}

static void converse(struct near *near)
{
    bool fetching = !near->job->arguments;
    while (!near->removed && !give_up && !(stop && (fetching || !near->greeted))) {
        struct pollfd fds[] = {{near->ssh.from, POLLIN, 0},
                               {may_read_input(near) ? STDIN_FILENO : -1, POLLIN, 0}};
        if (poll(fds, 2, MOMENT_MS) < 0 && poll(fds, 2, 0) < 0)
            continue;
        uint64_t now = clock_now();
        if (fds[0].revents) {
            near->heard = now;
            if (!wire_read(&near->reader, near->ssh.from))
                return;
        }
        near->silent = near->greeted && now - near->heard > near->timeout;
        for (struct frame frame; !near->failed && wire_next(&near->reader, &frame);)
            near->failed = !take(near, &frame);
        /* A slow stream can be read as it comes. An error waits for the next bytes. */
        output_flush(&near->arrivals.out);
        if (near->silent || near->failed)
            return;
        if (fds[1].revents)
            pass_input(near);
        show_live_line(near, now);
    }
}

static void print_fetch_command(const struct near *near, const char *part)
{
    const struct remote_options *remote = near->job->remote;
    fputs("  swtrace fetch", stderr);
    if (remote->sudo)
        fputs(" --target-sudo", stderr);
    if (remote->swtrace) {
        fputs(" --target-swtrace", stderr);
        cli_print_word(remote->swtrace);
    }
    if (part) {
        fputs(" --part", stderr);
        cli_print_word(part);
    }
    if (near->arrivals.file.regular) {
        fputs(" -o", stderr);
        cli_print_word(near->job->output);
    }
    cli_print_word(remote->url);
    cli_print_word(near->folder);
    fputc('\n', stderr);
}

static int report_break(const struct near *near, const char *cut)
{
    const struct remote_job *job = near->job;
    const char *host = job->remote->host;
    if (near->silent)
        cli_say("the connection to %s broke: no answer for %.0f s", host,
                (double)near->timeout / NS_PER_SECOND);
    else if (!near->failed)
        cli_say(stop && (give_up || !job->arguments) ? "gave up on %s"
                                                     : "the connection to %s broke",
                host);
    if (cut && near->arrivals.file.regular)
        cli_say("the part received is readable in %s", cut);
    bool stream = !strcmp(job->collect, "stream");
    if (!*near->folder) {
        if (stream)
            cli_say("the recorder on %s stops, and keeps nothing of this stream; with --collect "
                    "file it would",
                    host);
        return STATUS_FAILED;
    }
    cli_say("the %s in %s on %s; to fetch it:",
            stream || near->arrivals.snapshots ? "rest is" : "whole recording is", near->folder,
            host);
    print_fetch_command(near, stream ? cut : job->part);
    return STATUS_FAILED;
}

static int report_success(const struct near *near)
{
    const struct arrivals *arrivals = &near->arrivals;
    const char *host = near->job->remote->host;
    if (!near->removed && *near->folder)
        cli_say("warning: %s may be left on %s", near->folder, host);
    if (!near->job->arguments && !arrivals->received && !near->status)
        return cli_fail("%s on %s held no trace that was still to be fetched", near->folder, host);
    if (!near->job->quiet && *arrivals->last) {
        if (arrivals->snapshots)
            cli_say("fetched %s snapshot%s (%s) from %s", GROUPED(arrivals->snapshots),
                    arrivals->snapshots == 1 ? "" : "s", RECEIVED(near), host);
        else
            cli_say("fetched %s from %s to %s", RECEIVED(near), host, arrivals->last);
        if (arrivals->file.regular)
            cli_suggest(arrivals->last);
    }
    return near->status || !(arrivals->flawed || near->output_failed) ? near->status
                                                                      : STATUS_FAILED;
}

int remote_run(const struct remote_job *job)
{
    static struct near near;
    near.job = job;
    near.timeout = job->remote->timeout ? job->remote->timeout : DEFAULT_TIMEOUT;
    if (!arrivals_open(&near.arrivals, job))
        return STATUS_FAILED;
    signal(SIGCHLD, SIG_DFL);
    catch_signals(&near);
    bool started = ssh_start(&near.ssh, job->remote);
    if (started)
        converse(&near);
    to_far = -1;
    clear_live_line(&near);
    const char *cut = arrivals_close(&near.arrivals);
    if (!started)
        return STATUS_FAILED;
    if (!near.greeted && stop) {
        ssh_interrupt(&near.ssh);
        return 128 + stop;
    }
    bool ends_by_itself = !near.silent && (near.saved || !near.greeted);
    int status = ssh_end(&near.ssh, ends_by_itself ? SSH_PATIENCE_MS : 0);
    if (!near.greeted)
        return near.failed ? STATUS_FAILED : ssh_explain(job->remote, status);
    return near.saved ? report_success(&near) : report_break(&near, cut);
}
