/* The event log: hooks in the words of `dump`. */
#include "post/decode/hook_addresses.h"
#include "post/view/view.h"

#define LONGEST_DETAILS 1000

static uint32_t details_text(struct view *view, const struct listing *listing,
                             const struct site *site, const struct nrm2_hook *hook)
{
    struct output *out = &view->scratch;
    /* The source has a column of its own. */
    struct site without_file = site ? *site : (struct site){0};
    without_file.file = NULL;
    listing_describe(listing, out, site ? &without_file : NULL, hook);
    if (out->at > out->buffer + LONGEST_DETAILS) {
        out->at = out->buffer + LONGEST_DETAILS;
        while (out->at > out->buffer && (*out->at & 0xC0) == 0x80)
            out->at--;
        output_words(out, "...");
    }
    return view_scratch(view);
}

void log_take(struct view *view, const struct nrm2_hook *hook)
{
    if (!plan_spares(view, hook->time, hook->time)) {
        if (!view->log_room)
            return;
        view->log_room--;
    }
    struct listing listing;
    listing.threads = view->setup.threads;
    listing.kernel = view->setup.kernel;
    listing.translator = *view->setup.translator;
    const struct site *site = has_site(hook->major) ? sites_find(view->setup.sites, hook) : NULL;
    const struct place *place = site ? NULL : place_of_row(listing.translator, hook);
    const struct source_frame *source = NULL;
    if (place && !place_source(listing.translator, place, &source))
        source = NULL;
    uint32_t file = view_string(view, site ? site->file : source ? source->file : NULL);
    uint32_t line = site ? site->line : source ? source->line : 0;

    char room[HOOK_NAME_SIZE];
    struct nrm2_buffer name = listing_name(&listing, room, site, hook);
    uint32_t name_text = view_text(view, name.data, name.size);
    uint32_t details = details_text(view, &listing, site, hook);
    uint32_t thread = hook->tid && !(hook->flags & NRM2_HOOK_LOSS)
                          ? 1 + view_thread(view, hook->pid, hook->tid)->number
                          : 0;
    uint64_t time = page_time(view, hook->time);
    uint64_t step = time > view->logged_time ? time - view->logged_time : 0;
    view->logged_time += step;
    SERIES_ADD(view, &view->log, step, hook->cpu, thread, name_text, details, file, line);
}
