#include "remote/link.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "loader/common/clock.h"
#include "nrm2/util.h"

#define MOMENT_MS 250
#define MOST_WORDS (16u << 20) /* more than exec takes */

/* The recorder passes none of this process's signals on, so its command is left alone. */
static void signal_recorder(const struct link *link, int signal)
{
    if (link->recorder > 0)
        kill(link->recorder, signal);
}

static void lose(struct link *link)
{
    if (!link->lost)
        signal_recorder(link, SIGTERM);
    link->lost = link->input_ended = true;
}

static void add_words(struct link *link, const struct frame *frame)
{
    size_t size = link->words_size + frame->size;
    char *words = size < MOST_WORDS ? realloc(link->words, size + 1) : NULL;
    if (!words) {
        lose(link);
        return;
    }
    memcpy(words + link->words_size, frame->data, frame->size);
    words[size] = 0;
    link->words = words;
    link->words_size = size;
}

static void take(struct link *link, const struct frame *frame)
{
    int signal = frame->type == WIRE_SIGNAL && frame->size ? wire_signal_number(*frame->data) : 0;
    if (signal == SIGUSR1)
        signal_recorder(link, signal);
    else if (signal && link->recorder > 0)
        killpg(link->recorder, signal); /* as a terminal would */
    if (frame->type == WIRE_WORDS && !link->go)
        add_words(link, frame);
    if (frame->type == WIRE_INPUT && link->input_asked) {
        memcpy(link->input, frame->data, link->input_size = frame->size);
        link->input_asked = false;
        link->input_ended = !frame->size;
    }
    if (frame->type == WIRE_ARRIVED)
        folder_empty_snapshot(link->folder,
                              strtoull(wire_text(frame, (char[32]){0}, 32), NULL, 10));
    link->owes_tick |= frame->type == WIRE_TICK;
    link->output_closed |= frame->type == WIRE_OUTPUT_CLOSED;
    link->go |= frame->type == WIRE_GO;
    link->saved |= frame->type == WIRE_SAVED;
}

static void listen_for(struct link *link, struct pollfd *others, size_t count)
{
    struct pollfd fds[2 + LINK_OTHERS] = {{link->lost ? -1 : STDIN_FILENO, POLLIN, 0},
                                          {link->signals, POLLIN, 0}};
    for (size_t i = 0; i < count; i++)
        fds[2 + i] = others[i];
    poll(fds, 2 + count, MOMENT_MS);
    for (size_t i = 0; i < count; i++)
        others[i] = fds[2 + i];

    struct signalfd_siginfo info;
    if (fds[1].revents && read(link->signals, &info, sizeof info) > 0 && info.ssi_signo != SIGCHLD)
        signal_recorder(link, SIGTERM);
    if (fds[0].revents) {
        link->heard = clock_now();
        if (!wire_read(&link->reader, STDIN_FILENO))
            lose(link);
        for (struct frame frame; wire_next(&link->reader, &frame);)
            take(link, &frame);
    } else if (link->timeout && clock_now() - link->heard > link->timeout) {
        lose(link);
    }
}

void link_wait(struct link *link, struct pollfd *others, size_t count)
{
    if (link->owes_tick) {
        link->owes_tick = false;
        link_send(link, WIRE_TICK, NULL, 0);
    }
    listen_for(link, others, count);
}

static void send_frame(struct link *link, enum wire_type type, const void *data, size_t size)
{
    char frame[WIRE_HEADER + WIRE_ATOMIC];
    size_t length = wire_pack(frame, type, data, size);
    for (size_t done = 0; done < length && !link->lost;) {
        ssize_t sent = write(STDOUT_FILENO, frame + done, length - done);
        if (sent >= 0)
            done += sent;
        else if (errno == EAGAIN)
            listen_for(link, &(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1);
        else
            lose(link);
    }
}

void link_send(struct link *link, enum wire_type type, const void *data, size_t size)
{
    const char *at = data;
    for (; size > WIRE_ATOMIC; at += WIRE_ATOMIC, size -= WIRE_ATOMIC)
        send_frame(link, type, at, WIRE_ATOMIC);
    send_frame(link, type, at, size);
}

void link_print(struct link *link, enum wire_type type, const char *format, ...)
{
    char text[WIRE_ATOMIC];
    FORMAT_ARGUMENTS(text, sizeof text, format);
    link_send(link, type, text, strlen(text));
}
