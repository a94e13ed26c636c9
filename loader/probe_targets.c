#include "loader/probe_targets.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/probes.h"
#include "elf/traits.h"
#include "loader/binaries.h"
#include "loader/function_sites.h"
#include "loader/usdt_sites.h"

#define USDT_CHOSEN (1u << 15)

static void choose_functions(struct target *target, struct rule *rule, enum binary_role role)
{
    const struct symbol *symbols;
    for (size_t i = 0, count = binary_symbols(target->binary, &symbols); i < count; i++) {
        if (!rule_matches_function(rule, target->binary, &symbols[i]))
            continue;
        rule->matched[role] = true;
        if (rule->kind == RULE_NO_FUNCTION)
            return;
        target->function_count += target->functions[i] != FUNCTION_CHOSEN;
        target->functions[i] = FUNCTION_CHOSEN;
    }
}

static void leave_functions_out(struct target *target)
{
    const char *globs = target->probes->facility->state->settings.no_functions;
    const struct symbol *symbols;
    size_t count = *globs && target->function_count ? binary_symbols(target->binary, &symbols) : 0;
    for (size_t i = 0; i < count; i++) {
        if (!globs_match(globs, target->path, target->binary, &symbols[i]))
            continue;
        target->function_count -= target->functions[i] == FUNCTION_CHOSEN;
        target->probes->left_out += target->functions[i] == FUNCTION_CHOSEN;
        target->functions[i] = FUNCTION_LEFT_OUT;
    }
}

static void choose_usdt(struct target *target, struct rule *rule, enum binary_role role)
{
    const struct usdt_probe *sites;
    char name[USDT_NAME_MAX];
    for (size_t i = 0, count = usdt_probes(target->binary, &sites); i < count; i++) {
        if (!usdt_full_name(&sites[i], name) || fnmatch(rule->glob.name, name, 0))
            continue;
        rule->matched[role] = true;
        target->usdt_count += !target->usdt[i];
        target->usdt[i] |= USDT_CHOSEN | rule->strings;
    }
}

void target_free(struct target *target)
{
    binary_close(target->binary);
    free(target->functions);
    free(target->usdt);
    free(target);
}

static struct target *target_open(struct probes *probes, const struct probe_file *file,
                                  bool for_functions)
{
    struct target *target = calloc(1, sizeof *target + strlen(file->path) + 1);
    const struct symbol *symbols;
    const struct usdt_probe *sites;
    if (target) {
        target->probes = probes;
        memcpy(target->path, file->path, strlen(file->path));
        target->binary = file_open(file, &target->fd);
    }
    if (target && target->binary) {
        target->functions =
            calloc(1 + (for_functions ? binary_symbols(target->binary, &symbols) : 0), 1);
        target->usdt = calloc(1 + usdt_probes(target->binary, &sites), sizeof *target->usdt);
        if (target->functions && target->usdt)
            return target;
    }
    if (errno != ENOEXEC)
        probes->status = loader_fail(errno, "cannot read %s: %m", file->path);
    if (target)
        target_free(target);
    return NULL;
}

void targets_search(const struct probe_file *file, void *context)
{
    struct probes *probes = context;
    const struct binary_facts *facts = binaries_look(&probes->facility->binaries, file->located);
    bool holds_markers = facts && facts->probe;
    probes->scope_has_markers |=
        holds_markers && !(file->pid && probes->facility->gate->whole_machine);
    bool searched[RULE_USDT + 1] = {0};
    FOR_EACH_RULE (rule, &probes->rules)
        searched[rule->kind] |= rule_searches(rule, file->path, file->role);
    bool for_functions = searched[RULE_FUNCTION] || searched[RULE_NO_FUNCTION];
    struct target *target =
        for_functions || searched[RULE_USDT] ? target_open(probes, file, for_functions) : NULL;
    if (!target)
        return;
    target->holds_markers = holds_markers;
    FOR_EACH_RULE (rule, &probes->rules) {
        if (!rule_searches(rule, file->path, file->role))
            continue;
        rule->found_module = true;
        (rule->kind == RULE_USDT ? choose_usdt : choose_functions)(target, rule, file->role);
    }
    leave_functions_out(target);
    if (target->function_count || target->usdt_count) {
        *probes->last_target = target;
        probes->last_target = &target->next;
    } else {
        target_free(target);
    }
}

/* With probes too, they would be recorded twice. */
static bool reports_its_calls(const struct target *target)
{
    return (target->holds_markers || target->probes->scope_has_markers ||
            binary_needs(target->binary, "libswtrace.")) &&
           binary_is_instrumented(target->binary);
}

int targets_check_limit(struct probes *probes)
{
    size_t chosen = probes->chosen;
    for (struct target *target = probes->targets; target; target = target->next) {
        if (target->function_count && reports_its_calls(target)) {
            probes->traced += target->function_count;
            target->function_count = 0;
        }
        chosen += target->function_count + target->usdt_count;
    }
    if (chosen > probes->limit)
        return loader_fail(E2BIG,
                           "the globs match %zu functions and probes, and the limit is %zu%s; "
                           "narrow them, or leave some out with --no-function",
                           chosen, probes->limit,
                           probes->limit < PROBES_MAX ? " before Linux 6.6" : "");
    probes->chosen = chosen;
    return 0;
}
