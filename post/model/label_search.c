#include "post/model/label_search.h"

#include <fnmatch.h>
#include <string.h>

struct search {
    struct labelled *found;
    const struct selection *selection;
    bool failed;
};

static bool matches(const struct selection *selection, const char *label)
{
    for (size_t i = 0; label && i < selection->label_count; i++) {
        if (!fnmatch(selection->labels[i], label, 0) || !strcmp(selection->labels[i], label))
            return true;
    }
    return false;
}

static void take_end(void *context, const struct interval *interval)
{
    struct search *search = context;
    if (matches(search->selection, interval->label))
        labelled_add(search->found, interval, &search->failed);
}

bool label_search(struct reading *reading, const struct interval_setup *more)
{
    struct selection wanted = reading->selection;
    struct search search = {&wanted.labelled, &wanted, false};
    struct interval_sink sink = {&search, .end = take_end, .async_end = take_end};
    struct interval_setup setup = *more;
    uint64_t from = reading->from, to = reading->to;
    struct profile *profile = reading->profile;
    reading->selection = (struct selection){0};
    reading->from = 0;
    reading->to = UINT64_MAX;
    reading->profile = NULL;
    nrm2_seek(reading->trace, 0, 0);

    setup.trace = reading->trace;
    setup.from = 0;
    setup.kernel = &reading->kernel;
    setup.sites = &reading->sites;
    setup.translator = &reading->translator;
    setup.selection = &reading->selection;
    setup.without_lines = setup.with_processes = true;
    struct intervals *model = intervals_new(&setup, &sink);
    search.failed = !model;
    for (const struct nrm2_hook *hook; !search.failed && (hook = reading_next(reading));)
        search.failed |= !intervals_take(model, hook);
    if (!search.failed)
        intervals_finish(model, reading->info->end_time);
    intervals_free(model);

    reading->selection = wanted;
    reading->from = from;
    reading->to = to;
    reading->profile = profile;
    if (search.failed)
        reading_fail(reading, "cannot read %s: out of memory", reading->name);
    else if (!wanted.labelled.stretches.count)
        reading_fail(reading,
                     "--label matches no label in %s; 'swtrace stats --by label' lists them",
                     reading->name);
    reading_rewind(reading);
    return !reading->failed;
}
