#include "post/report/call.h"

#include "nrm2/temporary.h"
#include "nrm2/util.h"

#define MOST_BUFFERED (1u << 18)
#define READ_AT_ONCE 512

struct call_group {
    struct call *calls;
    size_t count;
    struct run {
        uint64_t first, count; /* in calls from the start of the file */
    } * runs;
    size_t run_count;
};

static bool fail(struct call_groups *groups, int error)
{
    groups->error = error;
    return false;
}

static bool file_group(struct call_groups *groups, struct call_group *group)
{
    if (!ARRAY_ADD(group->runs, group->run_count, (struct run){groups->filed, group->count}))
        return fail(groups, ENOMEM);
    if (!groups->filed && (groups->fd = nrm2_temporary_file()) < 0)
        return fail(groups, errno);
    groups->filed += group->count;
    if (!write_whole(groups->fd, group->calls, group->count * sizeof *group->calls))
        return fail(groups, errno);
    free(group->calls);
    group->calls = NULL;
    group->count = 0;
    return true;
}

bool call_groups_take(void *context, const struct call *call)
{
    struct call_groups *groups = context;
    size_t number = name_is_async(call->origin->name) ? groups->threads : call->thread;
    if (number == groups->first)
        return groups->sink.take(groups->sink.context, call);
    if (!groups->groups && !(groups->groups = calloc(groups->threads + 1, sizeof *groups->groups)))
        return fail(groups, ENOMEM);
    struct call_group *group = &groups->groups[number];
    if (!ARRAY_ADD(group->calls, group->count, *call))
        return fail(groups, ENOMEM);
    if (++groups->buffered < MOST_BUFFERED)
        return true;
    groups->buffered = 0;
    for (size_t i = 0; i <= groups->threads; i++) {
        if (groups->groups[i].count && !file_group(groups, &groups->groups[i]))
            return false;
    }
    return true;
}

static bool give(const struct call_groups *groups, const struct call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!groups->sink.take(groups->sink.context, &calls[i]))
            return false;
    }
    return true;
}

static bool give_run(struct call_groups *groups, struct run run)
{
    struct call calls[READ_AT_ONCE];
    for (size_t count; run.count; run.first += count, run.count -= count) {
        count = MIN(run.count, READ_AT_ONCE);
        ssize_t got =
            pread(groups->fd, calls, count * sizeof *calls, (off_t)(run.first * sizeof *calls));
        if (got != (ssize_t)(count * sizeof *calls))
            return fail(groups, got < 0 ? errno : EIO);
        if (!give(groups, calls, count))
            return false;
    }
    return true;
}

void call_groups_finish(struct call_groups *groups)
{
    bool going = !groups->error;
    for (size_t i = 0; groups->groups && i <= groups->threads; i++) {
        struct call_group *group = &groups->groups[i];
        for (size_t run = 0; going && run < group->run_count; run++)
            going = give_run(groups, group->runs[run]);
        going = going && give(groups, group->calls, group->count);
        free(group->calls);
        free(group->runs);
    }
    free(groups->groups);
    if (groups->filed)
        close(groups->fd);
}
