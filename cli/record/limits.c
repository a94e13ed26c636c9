#include "cli/record/limits.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/record/child.h"

/* One Ctrl-C can arrive as two signals, from the terminal and from sudo or timeout. */
#define NOTICE_NS (500 * NS_PER_MS)
#define STALLED_NS (3 * NS_PER_SECOND)

/* A disk that pauses is likely to go on, so only a further signal gives that up. */
bool record_gives_up(uint64_t stalled, bool regular)
{
    static uint64_t since;
    static int signals_at_notice;
    /* On a target, a slow link is waited for, and a broken one has the rest saved. */
    if (!signals_stop() || remote_destination())
        return false;
    uint64_t now = clock_now();
    since = since ?: now;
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
    SCOPED_FD null = strcmp(settings->output, "-") ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null >= 0)
        dup2(null, STDOUT_FILENO);
}
