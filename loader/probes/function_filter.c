#include "loader/probes/function_filter.h"

#include <stdlib.h>
#include <string.h>

#include "loader/common/clock.h"
#include "loader/drain/drain.h"
#include "loader/probes/globs.h"
#include "loader/processes/mapping_history.h"

#define DECISIONS 8192

struct decision {
    uint64_t address, from, until, version;
    uint32_t pid;
    bool wanted;
};

struct function_filter {
    struct places places;
    uint64_t known_until; /* `places` has every mapping made before this time */
    uint64_t version;     /* moves when they change */
    struct decision decisions[DECISIONS];
    uint64_t buffer[];
};

/* NULL when nothing is to be left out. */
static struct function_filter *function_filter_of(struct facility *facility)
{
    const struct state *state = facility->state;
    if (!facility->function_filter && (*state->settings.functions || *state->settings.no_functions))
        facility->function_filter =
            calloc(1, sizeof(struct function_filter) + lane_stride(state->geometry.section_size));
    return facility->function_filter;
}

void function_filter_catch_up(struct facility *facility)
{
    struct function_filter *filter = function_filter_of(facility);
    if (filter)
        filter->version += places_update(&filter->places, facility);
}

/* A hook may be newer than the drain's last look at the mappings. */
static void look_again(struct facility *facility, struct function_filter *filter)
{
    /* Collecting needs the facility's buffer, and that holds the section. */
    uint64_t *section = facility->buffer;
    facility->buffer = filter->buffer;
    filter->known_until = clock_now();
    if (facility->drain)
        drain_collect(facility->drain, filter->known_until);
    facility->buffer = section;
    function_filter_catch_up(facility);
}

/* Only `*` matches a function that has no symbol. */
static bool has_wildcard(const char *list, const char *path)
{
    for (struct glob glob; glob_next(&list, &glob);) {
        if (!strcmp(glob.name, "*") && glob_matches_module(&glob, path))
            return true;
    }
    return false;
}

static struct decision decide(struct facility *facility, uint32_t pid, uint64_t address,
                              uint64_t time)
{
    const struct facility_settings *settings = &facility->state->settings;
    struct place place = places_find(&facility->function_filter->places, pid, address, time);
    const struct symbol *function = place.binary ? symbol_at(place.binary, place.offset) : NULL;
    bool wanted =
        !place.binary ||
        (function ? function_is_wanted(settings, place.path, place.binary, function)
                  : (!*settings->functions || has_wildcard(settings->functions, place.path)) &&
                        !has_wildcard(settings->no_functions, place.path));
    return (struct decision){address, place.from, place.until, facility->function_filter->version,
                             pid,     wanted};
}

static bool is_wanted(struct facility *facility, uint32_t pid, uint64_t address, uint64_t time)
{
    struct function_filter *filter = facility->function_filter;
    if (time > filter->known_until)
        look_again(facility, filter);
    struct decision *known = &filter->decisions[lane_hash(address + pid) % DECISIONS];
    if (known->address != address || known->pid != pid || known->version != filter->version ||
        time < known->from || time >= known->until)
        *known = decide(facility, pid, address, time);
    return known->wanted;
}

static bool is_book(uint64_t word, enum nrm2_book minor)
{
    return nrm2_word_major(word) == NRM2_MAJOR_BOOK && nrm2_word_minor(word) == minor;
}

static bool is_companion(uint64_t word)
{
    return nrm2_word_major(word) == NRM2_MAJOR_METRICS || is_book(word, NRM2_BOOK_CALLER) ||
           is_book(word, NRM2_BOOK_STACK);
}

static bool is_function(uint64_t word)
{
    return nrm2_word_major(word) == NRM2_MAJOR_FUNCTION &&
           nrm2_word_type(word) == NRM2_TYPE_VALUES && nrm2_word_length(word) > NRM2_HOOK_HEADER;
}

void function_filter_apply(struct facility *facility, uint64_t *words, struct check *check)
{
    if (check->end <= check->start || !function_filter_of(facility))
        return;
    uint64_t *out = words + check->start / 8, *unused_thread = NULL;
    uint32_t pid = 0;
    bool keep = true;
    for (uint32_t at = check->start, length; at < check->end; at += length) {
        const uint64_t *hook = words + at / 8, word = *hook;
        length = nrm2_word_length(word);
        bool thread = is_book(word, NRM2_BOOK_THREAD);
        pid = thread ? hook[2] >> 32 : pid;
        if (!is_companion(word))
            keep = !is_function(word) || is_wanted(facility, pid, hook[2], hook[1]);
        if (!keep) {
            check->bookkeeping -= is_companion(word);
            check->hooks -= is_function(word);
            check->application -= is_function(word);
            continue;
        }
        if (thread && unused_thread) {
            out = unused_thread;
            check->bookkeeping--;
        }
        unused_thread = thread ? out : NULL;
        check->newest = thread ? check->newest : hook[1];
        out = (uint64_t *)memmove(out, hook, length) + length / 8;
    }
    check->bookkeeping -= unused_thread != NULL;
    check->end = 8 * ((unused_thread ? unused_thread : out) - words);
}

void function_filter_free(struct function_filter *filter)
{
    if (filter)
        places_free(&filter->places);
    free(filter);
}
