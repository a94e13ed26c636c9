#include "loader/function_sites.h"

#include <errno.h>
#include <stdlib.h>

#include "bpf/probes.h"
#include "elf/function_exits.h"
#include "elf/traits.h"

/* Each step probes more functions that nobody asked for. */
#define JUMPS_FOLLOWED 4

struct function {
    struct function_bounds bounds; /* with an entry when it is probed */
    uint8_t step;                  /* 1 when chosen, one more for each jump; 0 when not reached */
};

struct plan {
    struct binary *binary;
    const struct symbol *symbols;
    size_t count;
    struct function *functions; /* by symbol */
    /* Go moves stacks, so that a stack pointer does not identify a frame. */
    bool follows_jumps;
};

static struct function *target_of(const struct plan *plan, const struct function_exit *exit)
{
    const struct symbol *symbol =
        plan->follows_jumps && exit->kind == EXIT_TAIL_CALL && exit->target
            ? symbol_at(plan->binary, exit->target)
            : NULL;
    return symbol && symbol->offset == exit->target ? &plan->functions[symbol - plan->symbols]
                                                    : NULL;
}

static void follow_jumps(const struct plan *plan, const uint8_t *choices, uint8_t step)
{
    for (const struct function *from = plan->functions; from < plan->functions + plan->count;
         from++) {
        for (size_t i = 0; from->step == step && i < from->bounds.exit_count; i++) {
            struct function *to = target_of(plan, &from->bounds.exits[i]);
            if (!to || to->step || choices[to - plan->functions] != FUNCTION_UNNAMED)
                continue;
            to->step = step + 1;
            function_bounds(plan->binary, &plan->symbols[to - plan->functions], &to->bounds);
        }
    }
}

static enum site_exit action_of(const struct plan *plan, const struct function_exit *exit)
{
    const struct function *target = target_of(plan, exit);
    if (exit->kind == EXIT_LOOP)
        return SITE_LOOPS;
    if (!target || !target->bounds.entry)
        return SITE_LEAVES;
    return target->step == 1 ? SITE_JUMPS_TO_TRACED : SITE_JUMPS;
}

static int add_sites(const struct plan *plan, size_t index, struct uprobe_sites *sites)
{
    const struct function_bounds *bounds = &plan->functions[index].bounds;
    bool traced = plan->functions[index].step == 1, needs_entry = traced && bounds->entry;
    int status = 0;
    for (size_t i = 0; i < bounds->exit_count && !status; i++) {
        const struct function_exit *exit = &bounds->exits[i];
        union function_site site = {.distance = exit->distance,
                                    .is_entry = traced && exit->offset == bounds->entry,
                                    .is_traced = traced,
                                    .exit = action_of(plan, exit),
                                    .condition = exit->condition};
        needs_entry &= !site.is_entry;
        if (traced || site.exit != SITE_LOOPS)
            status = uprobe_sites_add(sites, exit->offset, 0, site.cookie);
    }
    /* Last, so that in a running program no call is seen to begin whose end could be missed. */
    union function_site entry = {.distance = (int32_t)(bounds->entry - plan->symbols[index].offset),
                                 .is_entry = true,
                                 .is_traced = true};
    return status || !needs_entry ? status
                                  : uprobe_sites_add(sites, bounds->entry, 0, entry.cookie);
}

int function_sites(struct binary *binary, const uint8_t *choices, struct uprobe_sites *sites,
                   function_refusal *refuse, void *context)
{
    struct plan plan = {.binary = binary, .follows_jumps = !binary_is_go(binary)};
    plan.count = binary_symbols(binary, &plan.symbols);
    if (!(plan.functions = calloc(plan.count + 1, sizeof *plan.functions)))
        return loader_fail(ENOMEM, "%m");
    int probed = 0, status = 0;
    for (size_t i = 0; i < plan.count; i++) {
        if (choices[i] != FUNCTION_CHOSEN)
            continue;
        plan.functions[i].step = 1;
        const char *reason = function_bounds(binary, &plan.symbols[i], &plan.functions[i].bounds);
        if (reason)
            refuse(&plan.symbols[i], reason, context);
        probed += !reason;
    }
    for (int step = 1; step <= JUMPS_FOLLOWED; step++)
        follow_jumps(&plan, choices, step);
    for (size_t i = 0; i < plan.count; i++) {
        status = status ?: add_sites(&plan, i, sites);
        free(plan.functions[i].bounds.exits);
    }
    free(plan.functions);
    return status ?: probed;
}
