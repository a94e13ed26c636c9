#include "post/model/between.h"

#include <string.h>

#include "nrm2/codes.h"
#include "nrm2/util.h"
#include "post/decode/kernel_hooks.h"
#include "post/decode/site_hooks.h"
#include "post/model/translate.h"

/* The class of a name such as `sched/dispatch`, or 0. */
static unsigned class_of(const char *name)
{
    const char *slash = strchr(name, '/');
    return slash ? nrm2_one_major(strndupa(name, MIN(slash - name, HOOK_NAME_SIZE))) : 0;
}

bool between_may_match(const struct between_end *end, unsigned major)
{
    if (!end->name)
        return end->major == major;
    return has_site(major) || major == NRM2_MAJOR_FUNCTION || major == class_of(end->name);
}

bool between_matches(const struct interval_setup *setup, const struct between_end *end,
                     const struct nrm2_hook *hook)
{
    if (!end->name)
        return end->major == hook->major && end->minor == hook->minor;
    const struct site *site = sites_find(setup->sites, hook);
    const char *of_site = site_hook_name(site, hook);
    if (of_site) {
        const char *colon = hook->major == NRM2_MAJOR_PROBE ? strchr(of_site, ':') : NULL;
        return !strcmp(of_site, end->name) || (colon && !strcmp(colon + 1, end->name));
    }
    char name[HOOK_NAME_SIZE];
    if (!setup->kernel || !kernel_hook_name(setup->kernel, name, hook))
        hook_name(name, hook->major, hook->minor);
    if (!strcmp(name, end->name))
        return true;
    const struct place *place =
        hook->major == NRM2_MAJOR_FUNCTION ? translate_hook(*setup->translator, hook) : NULL;
    return place && !strcmp(place->function, end->name);
}

const char *between_word(const struct between_end *end, char name[HOOK_NAME_SIZE])
{
    hook_name(name, end->major, end->minor);
    return end->name ?: name;
}
