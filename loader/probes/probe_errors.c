#include "loader/probes/probe_errors.h"

#include <stdio.h>
#include <string.h>

struct inquiry {
    const struct rule *rule;
    struct nearest nearest;
    char first[NAME_MAX + 1]; /* of the binaries that the rule searched */
    size_t searched;
    bool first_is_stripped;
};

static void inquire(const struct probe_file *file, void *context)
{
    struct inquiry *inquiry = context;
    const struct rule *rule = inquiry->rule;
    int fd;
    if (rule_waits(rule)) {
        nearest_offer(&inquiry->nearest, basename(file->path));
        return;
    }
    struct binary *binary =
        rule_searches(rule, file->path, file->role) ? file_open(file, &fd) : NULL;
    if (!binary)
        return;
    rule_offer_names(rule, binary, &inquiry->nearest);
    if (!inquiry->searched++) {
        snprintf(inquiry->first, sizeof inquiry->first, "%s", basename(file->path));
        inquiry->first_is_stripped = rule->kind != RULE_USDT && !binary_has_all_symbols(binary);
    }
    binary_close(binary);
}

int explain_no_match(const struct file_walk *files, const struct rule *rule)
{
    const struct glob *glob = &rule->glob;
    struct inquiry inquiry = {
        rule, {.wrong = rule_waits(rule) ? glob->module : glob->name}, "", 0, 0};
    struct met_files met = {0};
    struct file_walk walk = {files->facility, files->command, files->rules, &met,
                             inquire,         &inquiry};
    files_walk(&walk);
    files_forget(&met);

    char where[NAME_MAX + 64] = "in the binaries of that name", hint[NAME_MAX + 256] = "";
    if (rule_holds_everywhere(rule))
        return rule_fail(rule, "in any binary that was mapped during the recording",
                         &inquiry.nearest, "");
    if (rule_waits(rule))
        snprintf(where, sizeof where, "that was mapped during the recording");
    else if (inquiry.searched > 1)
        snprintf(where, sizeof where, "in %s or %zu more", inquiry.first, inquiry.searched - 1);
    else if (inquiry.searched)
        snprintf(where, sizeof where, "in %s", inquiry.first);
    if (inquiry.first_is_stripped)
        snprintf(hint, sizeof hint, " %s is stripped; its debug file would name all its functions.",
                 inquiry.first);
    if (!*glob->module)
        snprintf(hint + strlen(hint), sizeof hint - strlen(hint),
                 " For a binary that is loaded later, write PATH:%.100s", glob->name);
    return rule_fail(rule, where, &inquiry.nearest, hint);
}
