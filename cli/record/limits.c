#include "cli/record/limits.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/record/child.h"
#include "cli/record/values.h"
#include "loader/common/clock.h"
#include "loader/output/limits.h"

/* One Ctrl-C can arrive as two signals, from the terminal and from sudo or timeout. */
#define NOTICE_NS (500 * NS_PER_MS)
#define STALLED_NS (3 * NS_PER_SECOND)

static void check(const struct record_options *options)
{
    if (limits_check(&options->settings.limits))
        cli_usage("%s", loader_error());
}

void record_set_sections(struct record_options *options, char *value)
{
    options->settings.limits.sections = cli_count("--sections", value, 1, INT64_MAX);
}

void record_set_max_size(struct record_options *options, char *value)
{
    options->settings.limits.size = record_positive("--max-size", cli_size("--max-size", value));
    check(options);
}

void record_set_queue_size(struct record_options *options, char *value)
{
    options->settings.limits.queue_size =
        record_positive("--queue-size", cli_size("--queue-size", value));
    check(options);
}

void record_set_compress(struct record_options *options, char *value)
{
    (void)value;
    options->settings.limits.compress = true;
}

/* A disk that pauses is likely to go on, so only a further signal gives that up. */
bool record_gives_up(uint64_t stalled, bool regular)
{
    static uint64_t since;
    static int signals_at_notice;
    /* On a target, a slow link is waited for, and a broken one has the rest saved. */
    if (!signals_stop() || remote_destination())
        return false;
    uint64_t now = clock_now();
    since = since ? since : now;
    if (now - since < NOTICE_NS)
        return false;
    if (!signals_at_notice) {
        signals_at_notice = signals_count();
        cli_say("waiting for the output to take the rest; Ctrl-C again gives it up");
    }
    return signals_count() > signals_at_notice || (!regular && stalled >= STALLED_NS);
}

void record_close_output(const struct facility_settings *settings)
{
    int null = strcmp(settings->output, "-") ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null >= 0) {
        dup2(null, STDOUT_FILENO);
        close(null);
    }
}
