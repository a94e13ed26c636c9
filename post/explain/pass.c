#include "post/explain.h"

struct explainer *explaining_run(struct modeling *modeling, const struct subject *subjects,
                                 size_t count, const struct explanation **explanations)
{
    struct reading *reading = &modeling->reading;
    const struct explain_setup setup = {reading->trace, modeling->model, &reading->threads,
                                        &reading->kernel, &reading->translator};
    struct explainer *explainer = explainer_new(&setup, subjects, count);
    if (!explainer) {
        modeling_out_of_memory(modeling);
        return NULL;
    }
    struct interval_sink sink = explainer_sink(explainer);
    modeling_rewind(modeling, &sink);
    for (const struct nrm2_hook *hook;
         !explainer_has_all(explainer) && (hook = modeling_next(modeling));) {
        if (!explainer_take(explainer, hook))
            modeling_out_of_memory(modeling);
        if (hook->major == NRM2_MAJOR_FUNCTION || hook->major == NRM2_MAJOR_MARK) {
            uint64_t idle_until = explainer_idle_until(explainer);
            if (idle_until > hook->time)
                intervals_take_run(modeling->model, reading->trace, idle_until);
        }
    }
    reading_clear_progress(reading);
    if (!reading->failed && (*explanations = explainer_finish(explainer)))
        return explainer;
    modeling_out_of_memory(modeling);
    explainer_free(explainer);
    return NULL;
}
