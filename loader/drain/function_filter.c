#include "loader/drain/function_filter.h"

#include <stdlib.h>
#include <string.h>

#include "bpf/layout.h"
#include "loader/probes/globs.h"

#define DECISIONS 8192

struct decision {
    uint64_t address, from, until, changes;
    uint32_t pid;
    bool wanted;
};

struct function_filter {
    const struct facility_settings *settings;
    struct processes *processes;
    struct decision decisions[DECISIONS];
};

struct function_filter *function_filter_new(const struct facility_settings *settings,
                                            struct code_map *code)
{
    struct function_filter *filter = calloc(1, sizeof *filter);
    if (filter) {
        filter->settings = settings;
        filter->processes = &code->processes;
    }
    return filter;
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

static bool decide(const struct facility_settings *settings, struct code code)
{
    if (code.function)
        return function_is_wanted(settings, code.path, code.binary, code.function);
    return !code.binary ||
           ((!*settings->functions || has_wildcard(settings->functions, code.path)) &&
            !has_wildcard(settings->no_functions, code.path));
}

static bool is_wanted(struct function_filter *filter, uint32_t pid, uint64_t address, uint64_t time)
{
    struct decision *known = &filter->decisions[lane_hash(address + pid) % DECISIONS];
    if (known->address != address || known->pid != pid ||
        known->changes != filter->processes->changes || time < known->from ||
        time >= known->until) {
        const struct address_space *space = processes_at(filter->processes, pid, time);
        *known = (struct decision){address,      space->from,
                                   space->until, filter->processes->changes,
                                   pid,          decide(filter->settings, code_at(space, address))};
    }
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

void function_filter_apply(struct function_filter *filter, uint64_t *words, struct check *check)
{
    if (check->end <= check->start || !filter)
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
            keep = !is_function(word) || is_wanted(filter, pid, hook[2], hook[1]);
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
    check->end = 8 * ((unused_thread ?: out) - words);
}
