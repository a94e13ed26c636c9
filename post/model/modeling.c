#include "post/model/modeling.h"

#include "post/model/between.h"

bool modeling_start(struct modeling *modeling, const struct interval_sink *sink)
{
    struct reading *reading = &modeling->reading;
    /* What is open at --from began before it. */
    if (reading->has_from)
        nrm2_seek(reading->trace, 0, 0);
    modeling->selection = reading->selection;
    modeling->from = reading->from;
    modeling->to = reading->to < reading->info->end_time ? reading->to : reading->info->end_time;
    reading->selection = (struct selection){0};
    reading->from = 0;

    modeling->setup.trace = reading->trace;
    modeling->setup.sites = &reading->sites;
    modeling->setup.translator = &reading->translator;
    modeling->setup.selection = &modeling->selection;
    modeling->setup.from = modeling->from;
    modeling->model = intervals_new(&modeling->setup, sink);
    if (!modeling->model)
        modeling_out_of_memory(modeling);
    return modeling->model;
}

void modeling_out_of_memory(struct modeling *modeling)
{
    reading_fail(&modeling->reading, "cannot read %s: out of memory", modeling->reading.name);
}

static void note_between(struct modeling *modeling, const struct nrm2_hook *hook)
{
    const struct interval_setup *setup = &modeling->setup;
    for (size_t i = 0; i < 2 * setup->between_count; i++) {
        if (!modeling->between_seen[i])
            modeling->between_seen[i] =
                between_matches(setup->sites, &setup->between[i / 2][i % 2], hook);
    }
}

const struct nrm2_hook *modeling_next(struct modeling *modeling)
{
    struct reading *reading = &modeling->reading;
    if (modeling->finished || reading->failed)
        return NULL;
    const struct nrm2_hook *hook = reading_next(reading);
    if (!hook) {
        modeling->finished = true;
        reading_clear_progress(reading);
        intervals_finish(modeling->model, modeling->to);
    } else if (!intervals_take(modeling->model, hook)) {
        modeling_out_of_memory(modeling);
        return NULL;
    } else if (modeling->setup.between_count) {
        note_between(modeling, hook);
    }
    return hook;
}

bool modeling_run(struct modeling *modeling)
{
    while (modeling_next(modeling))
        continue;
    return !modeling->reading.failed;
}

bool modeling_run_by_thread(struct modeling *modeling)
{
    struct reading *reading = &modeling->reading;
    for (const struct nrm2_hook *hook; (hook = modeling_next(modeling));) {
        if (hook->major == NRM2_MAJOR_FUNCTION || hook->major == NRM2_MAJOR_MARK)
            intervals_take_run(modeling->model, reading->trace, reading->to);
    }
    return !reading->failed;
}

void modeling_rewind(struct modeling *modeling, const struct interval_sink *sink)
{
    reading_rewind(&modeling->reading);
    selection_forget_names(&modeling->selection);
    intervals_rewind(modeling->model, sink);
    modeling->finished = false;
}

void modeling_free(struct modeling *modeling)
{
    intervals_free(modeling->model);
    modeling->model = NULL;
    selection_free(&modeling->selection);
}
