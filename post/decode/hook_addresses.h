/* The addresses of a hook as `dump` shows them. */
#pragma once

#include "names/addresses.h"
#include "post/model/translate.h"
#include "post/text/rows.h"

/* Most hooks have no address, and listing them should not pay for the calls below. */
static inline bool has_places(const struct nrm2_hook *hook)
{
    return major_has_address(hook->major) || hook->flags & NRM2_HOOK_ADDRESS ||
           hook->companions_length;
}

/* Writes the payload of a tick, an address hook or a function hook. False for other hooks. */
bool places_describe(struct output *out, struct translator *translator,
                     const struct nrm2_hook *hook);

/* Writes what follows a payload: where a fault was, the caller and the stack. */
void places_describe_rest(struct output *out, struct translator *translator,
                          const struct nrm2_hook *hook);

/* The place that a row stands for: the hook's own, or else its caller's. May be NULL. */
static inline const struct place *place_of_row(struct translator *translator,
                                               const struct nrm2_hook *hook)
{
    if (!has_places(hook))
        return NULL;
    const struct place *place = translate_hook(translator, hook);
    return place || !hook->caller ? place : translate(translator, hook->pid, hook->caller - 1);
}

/* The cells `file` and `line`. */
void places_source_cells(struct rows *rows, struct translator *translator,
                         const struct place *place);

/* clang-format off */
#define PLACE_COLUMNS \
    {"symbol", 0}, {"module", 0}, {"offset", 0}, {"inlined", 0}, {"caller", 0}, {"stack", 0}
/* clang-format on */
void places_cells(struct rows *rows, struct translator *translator, const struct nrm2_hook *hook,
                  const struct place *place);
