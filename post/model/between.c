#include "post/model/between.h"

#include <string.h>

bool between_matches(const struct sites *sites, const struct between_end *end,
                     const struct nrm2_hook *hook)
{
    if (!end->name)
        return end->major == hook->major && end->minor == hook->minor;
    const struct site *site = sites_find(sites, hook);
    if (!site)
        return false;
    const char *colon = hook->major == NRM2_MAJOR_PROBE ? strchr(site->name, ':') : NULL;
    return !strcmp(site->name, end->name) || (colon && !strcmp(colon + 1, end->name));
}

const char *between_word(const struct between_end *end, char name[HOOK_NAME_SIZE])
{
    hook_name(name, end->major, end->minor);
    return end->name ?: name;
}
