#include "cli/report/offenders.h"

#include <stdlib.h>
#include <string.h>

#include "cli/common/cli.h"
#include "cli/common/trigger_words.h"
#include "nrm2/format.h"

/* The file's times are raised a little where they would not advance. */
#define SLACK_NS 20000

static size_t trigger_count(const struct offenders *offenders)
{
    size_t count = offenders->info->trigger_count;
    return MIN(count, MOST_OFFENDERS);
}

/* Less is better. A function may go by another of its names in the trigger. */
static uint64_t distance(const struct nrm2_trigger *trigger, struct occurrence occurrence)
{
    bool renamed = strcmp(occurrence.label->name->text, trigger->detail) != 0;
    return occurrence.start - trigger->start + (renamed ? SLACK_NS : 0);
}

static void consider(struct offenders *offenders, const struct interval *interval)
{
    for (size_t i = 0; i < trigger_count(offenders); i++) {
        const struct nrm2_trigger *trigger = &offenders->info->triggers[i];
        if (interval->start - trigger->start >= SLACK_NS || trigger->kind != NRM2_TRIGGER_SPAN ||
            interval->pid != trigger->pid || interval->start_unseen || !interval->selected ||
            interval->start < offenders->shortlists.from || interval->end < trigger->time)
            continue;
        struct occurrence new = occurrence_of(interval), *found = &offenders->found[i];
        if (new.tid == trigger->tid &&
            (!found->label || distance(trigger, new) <= distance(trigger, *found)))
            *found = new;
    }
}

static void take_end(void *context, const struct interval *interval)
{
    struct offenders *offenders = context;
    shortlists_end(&offenders->shortlists, interval);
    if (offenders->info->trigger_count)
        consider(offenders, interval);
}

static void take_crossed(void *context, const struct interval *interval)
{
    struct offenders *offenders = context;
    shortlists_crossed(&offenders->shortlists, interval);
    consider(offenders, interval);
}

struct interval_sink offenders_sink(struct offenders *offenders)
{
    return (struct interval_sink){
        .context = offenders, .end = take_end, .async_end = take_end, .crossed = take_crossed};
}

const struct name *offenders_announce(const struct offenders *offenders, bool narrowed)
{
    const struct name *first = NULL;
    for (size_t i = 0; i < trigger_count(offenders); i++) {
        const struct nrm2_trigger *trigger = &offenders->info->triggers[i];
        const struct label *label = offenders->found[i].label;
        cli_say("this snapshot's trigger is %s", trigger_words((char[TRIGGER_WORDS]){0}, trigger));
        if (trigger->kind == NRM2_TRIGGER_SPAN && !label && !narrowed)
            cli_say("warning: the buffers did not hold that interval whole; record with larger "
                    "ones (-s)");
        if (label && !first)
            first = label->name;
    }
    return first;
}

static bool has(const struct subject *subjects, size_t count, const struct occurrence *wanted)
{
    for (const struct subject *each = subjects; each < subjects + count; each++) {
        if (each->slow.label == wanted->label && each->slow.start == wanted->start &&
            each->slow.tid == wanted->tid)
            return true;
    }
    return false;
}

size_t offenders_lead(struct offenders *offenders, struct subject **subjects, size_t count)
{
    struct shortlists *shortlists = &offenders->shortlists;
    struct subject *all = calloc(count + MOST_OFFENDERS, sizeof *all);
    shortlists->failed |= !all;
    size_t kept = 0;
    for (size_t i = 0; all && i < trigger_count(offenders) && kept < shortlists->most; i++) {
        if (offenders->found[i].label && !has(all, kept, &offenders->found[i]))
            all[kept++] = shortlists_subject(shortlists, offenders->found[i]);
    }
    for (size_t i = 0, leading = kept; all && i < count && kept < shortlists->most; i++) {
        if (!has(all, leading, &(*subjects)[i].slow))
            all[kept++] = (*subjects)[i];
    }
    free(*subjects);
    *subjects = all;
    return kept;
}
