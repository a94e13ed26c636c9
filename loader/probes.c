#include "loader/probes.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bpf/probes.h"
#include "loader/clock.h"
#include "loader/function_sites.h"
#include "loader/machine.h"
#include "loader/markers.h"
#include "loader/mte.h"
#include "loader/probe_errors.h"
#include "loader/probe_targets.h"
#include "loader/programs.h"
#include "loader/usdt_sites.h"

/* Where each uprobe is detached by itself, this many functions take about half a minute. */
#define SINGLE_PROBES_MAX 100
#define REFUSALS_SHOWN 5

__attribute__((format(printf, 2, 3))) static void warn(const struct probes *probes,
                                                       const char *format, ...)
{
    char text[LOADER_ERROR_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    probes->warn(text);
}

bool probes_use_program(const struct facility_settings *settings, const char *program)
{
    return (*settings->functions && !strcmp(program, FUNCTION_PROGRAM)) ||
           (*settings->probes && !strcmp(program, USDT_PROGRAM));
}

static void refuse(const struct symbol *function, const char *reason, void *context)
{
    struct target *target = context;
    if (target->refused++ < REFUSALS_SHOWN)
        warn(target->probes, "cannot probe %.300s in %s: %s",
             symbol_readable_name(target->binary, function), basename(target->path), reason);
}

static int attach_sites(struct target *target, int program, struct uprobe_sites *sites, int status)
{
    if (status >= 0 &&
        (status = uprobes_attach(&target->probes->links, program, target->fd, sites)))
        loader_fail(-status, "the kernel refuses the probes on %s: %m", target->path);
    uprobe_sites_free(sites);
    return status;
}

static int attach_functions(struct target *target)
{
    struct uprobe_sites sites = {0};
    int count = function_sites(target->binary, target->functions, &sites, refuse, target);
    if (target->refused > REFUSALS_SHOWN)
        warn(target->probes, "cannot probe %zu more functions; 'swtrace list %s' says why",
             target->refused - REFUSALS_SHOWN, target->path);
    target->probes->traced += count > 0 ? count : 0;
    return attach_sites(target, target->probes->function_program, &sites, count);
}

static int attach_usdt(struct target *target, struct records *records)
{
    struct probes *probes = target->probes;
    struct uprobe_sites sites = {0};
    const struct usdt_probe *notes;
    int status = 0;
    for (size_t i = 0, count = usdt_probes(target->binary, &notes); i < count && !status; i++) {
        if (!target->usdt[i])
            continue;
        char name[USDT_NAME_MAX];
        struct usdt_arguments arguments;
        usdt_full_name(&notes[i], name);
        if (!usdt_parse_arguments(target->binary, &notes[i], &arguments))
            warn(probes, "%s is recorded with its first %zu arguments only: %s", name,
                 arguments.count, arguments.error);
        uint32_t index = probes->usdt_count++;
        status =
            usdt_site_describe(probes->facility, index, name, &arguments, target->usdt[i], records)
                ?: uprobe_sites_add(&sites, notes[i].offset, notes[i].semaphore_offset, index);
    }
    probes->traced += sites.count;
    return attach_sites(target, probes->usdt_program, &sites, status);
}

/* Frees the targets, whatever `status` is. */
static int attach_targets(struct probes *probes, struct records *records, int status)
{
    status = status ?: targets_check_limit(probes);
    for (struct target *target; (target = probes->targets); target_free(target)) {
        probes->targets = target->next;
        if (!status && target->function_count)
            status = attach_functions(target);
        if (!status && target->usdt_count)
            status = attach_usdt(target, records);
    }
    probes->last_target = &probes->targets;
    return status;
}

static int open_program(struct probes *probes, const char *name, int *program)
{
    if (!probes_use_program(&probes->facility->state->settings, name))
        return 0;
    if ((*program = program_open(probes->facility, name)) < 0)
        return *program;
    probes->limit = uprobes_share_links(*program) ? PROBES_MAX : SINGLE_PROBES_MAX;
    return machine_check_uprobes();
}

static struct file_walk walk_of(struct probes *probes)
{
    return (struct file_walk){probes->facility, &probes->command, &probes->rules,
                              &probes->met,     targets_search,   probes};
}

static int check_rules(struct probes *probes, bool *waiting)
{
    struct file_walk walk = walk_of(probes);
    FOR_EACH_RULE (rule, &probes->rules) {
        if (rule_waits(rule))
            *waiting |= rule->kind != RULE_NO_FUNCTION;
        else if (!rule_has_matched(rule) && !rule_holds_everywhere(rule))
            return explain_no_match(&walk, rule);
    }
    return 0;
}

int probes_attach(struct probes *probes, struct facility *facility)
{
    /* Starting the command gives the better message. */
    if (!probes || probes->command_is_missing || facility->state->power == POWER_NONE)
        return 0;
    probes->facility = facility;
    int status;
    if ((status = open_program(probes, FUNCTION_PROGRAM, &probes->function_program)) ||
        (status = open_program(probes, USDT_PROGRAM, &probes->usdt_program)) ||
        (status = facility_lock(facility)))
        return status;
    struct file_walk walk = walk_of(probes);
    struct records records = {0};
    bool waiting = false;
    files_walk(&walk);
    status = attach_targets(probes, &records, probes->status ?: check_rules(probes, &waiting));
    if (!status && !probes->traced && !waiting && (probes->chosen || probes->left_out))
        status = loader_fail(ENOENT, probes->chosen
                                         ? "none of the functions that match can be probed"
                                         : "--no-function leaves out all that --function matches");
    mte_collect(facility, &records, UINT64_MAX);
    facility->probes = probes;
    return facility_unlock(facility, status);
}

void probes_saw(struct probes *probes, const struct executable *executable, int located,
                struct records *records)
{
    struct probe_file file = {executable->path, located, (pid_t)executable->pid, ROLE_LATE, NULL};
    if (!probes || executable->pid == (uint32_t)getpid())
        return;
    if (files_meet(&probes->met, &file)) {
        size_t before = probes->links.count;
        probes->status = 0;
        targets_search(&file, probes);
        if (attach_targets(probes, records, probes->status))
            warn(probes, "%s is not probed: %s", file.path, loader_error());
        if (probes->links.count > before)
            *file.attached = clock_now();
    }
    if (executable->time < *file.attached)
        markers_flag_late(probes->facility->state, executable);
}

int probes_check_late(struct probes *probes)
{
    if (!probes || !probes->facility)
        return 0;
    struct file_walk walk = walk_of(probes);
    FOR_EACH_RULE (rule, &probes->rules) {
        int status = rule_has_matched(rule) ? 0 : explain_no_match(&walk, rule);
        if (status && rule->kind != RULE_NO_FUNCTION)
            return status;
        if (status)
            warn(probes, "%s", loader_error());
    }
    return 0;
}

int probes_new(const struct facility_settings *settings, const char *command, probes_warning *warn,
               struct probes **result)
{
    *result = NULL;
    if (!*settings->functions && !*settings->no_functions && !*settings->probes)
        return 0;
    struct probes *probes = *result = malloc(sizeof *probes);
    if (!probes)
        return loader_fail(ENOMEM, "%m");
    *probes = (struct probes){
        .warn = warn, .last_target = &probes->targets, .function_program = -1, .usdt_program = -1};
    int status = rules_parse(settings, &probes->rules);
    if (!status && command)
        status =
            command_files_find(command, settings->owner, settings->owner_group, &probes->command);
    probes->command_is_missing = command && !probes->command.count;
    return status;
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    if (probes->facility)
        probes->facility->probes = NULL;
    uprobes_detach(&probes->links);
    if (probes->function_program >= 0)
        close(probes->function_program);
    if (probes->usdt_program >= 0)
        close(probes->usdt_program);
    files_forget(&probes->met);
    command_files_free(&probes->command);
    free(probes->rules.items);
    free(probes);
}
