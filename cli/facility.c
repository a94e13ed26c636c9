#include "cli/facility.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli/reading.h"
#include "loader/drain.h"

const char *facility_options(int argc, char **argv)
{
    static const struct option options[] = {FACILITY_OPTION, {0}};
    const char *name = facility_default_name();
    while (cli_option(argc, argv, "", options) != -1)
        name = optarg;
    return name;
}

void no_operands(int argc, char **argv)
{
    if (optind < argc)
        cli_usage("unexpected argument '%s'", argv[optind]);
}

int loader_status(int result)
{
    return result < 0 ? cli_fail("%s", loader_error()) : STATUS_OK;
}

struct facility *facility_need(const char *name)
{
    struct facility *facility;
    if (loader_status(facility_open(name, &facility)))
        exit(STATUS_FAILED);
    return facility;
}

int facility_done(struct facility *facility, int result)
{
    facility_close(facility);
    return loader_status(result);
}

/* Says on `ready` whether it started, and then lets go of the terminal and of every descriptor. */
static _Noreturn void run_detached(const char *name, int ready)
{
    setsid();
    prctl(PR_SET_NAME, "swtrace-drain");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    ready = dup2(ready, 3);
    closefrom(ready + 1);

    struct facility *facility = facility_need(name);
    struct drain *drain;
    int result = drain_open(facility, &drain);
    char status = (char)(result == -EBUSY ? STATUS_OK : loader_status(result));
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    if (write(ready, &status, 1) == 1 && !result && !chdir("/"))
        drain_run(drain);
    _exit(0);
}

int facility_ensure_drain(const char *name)
{
    struct facility *facility = facility_need(name);
    bool needed = drain_is_needed(facility);
    facility_close(facility);
    if (!needed)
        return STATUS_OK;

    int ready[2];
    pid_t child = pipe(ready) ? -1 : fork();
    if (child < 0)
        return cli_fail("cannot start the drain: %s", strerror(errno));
    if (!child)
        run_detached(name, ready[1]);
    close(ready[1]);
    char status;
    return read(ready[0], &status, 1) == 1 ? status : STATUS_FAILED;
}

int create_private(char name[PRIVATE_NAME_SIZE], const struct facility_settings *settings,
                   struct facility **facility)
{
    /* A dead recorder with the same ID may have left its facility behind. */
    int result = -EEXIST;
    for (int number = 0; result == -EEXIST && number < 100; number++) {
        snprintf(name, PRIVATE_NAME_SIZE, "record-%d%s%.0d", getpid(), number ? "-" : "", number);
        result = facility_create(name, settings, facility);
    }
    return result;
}

uint64_t classic_size(const char *what, const char *text, const char *unit)
{
    char sized[64];
    bool bare = *text && !text[strspn(text, "0123456789.")];
    snprintf(sized, sizeof sized, "%s%s", text, bare ? unit : "");
    uint64_t size = cli_size(what, sized);
    if (!size)
        cli_usage("%s takes a size above 0", what);
    return size;
}

enum nrm2_mode parse_mode(const char *text)
{
    for (enum nrm2_mode mode = 0; mode <= NRM2_MODE_CONT; mode++) {
        if (!strcasecmp(text, nrm2_mode_name(mode)))
            return mode;
    }
    cli_usage("-t takes norm, wrap or cont, not '%s'", text);
}

gid_t parse_group(const char *text)
{
    const struct group *group = getgrnam(text);
    if (!group && strspn(text, "0123456789") < strlen(text))
        cli_usage("there is no group '%s'", text);
    return group ? group->gr_gid : cli_number("--group", text, 0, INT32_MAX);
}

void own_as_invoker(struct facility_settings *settings)
{
    const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
    if (!geteuid() && user && group) {
        settings->owner = cli_number("SUDO_UID", user, 0, UINT32_MAX - 1);
        settings->owner_group = cli_number("SUDO_GID", group, 0, UINT32_MAX - 1);
    }
}

int parse_counter(const char *name)
{
    int number = counter_find(name);
    if (number < 0)
        cli_usage("%s", loader_error());
    return number;
}

void warn_of_lacking(struct facility *facility)
{
    struct facility_status status;
    if (facility_status(facility, &status))
        return;
    if (*status.left_out)
        cli_say("%s", status.left_out);
    if (*status.lacking)
        cli_say("warning: this kernel cannot record %s; the other events are not affected",
                status.lacking);
}

void warn_of_status(const struct facility_status *status)
{
    struct nrm2_refused refusals[NRM2_REFUSALS];
    struct nrm2_late late[FACILITY_LATE_MAX];
    for (uint32_t why = 0; why < NRM2_REFUSALS; why++)
        refusals[why] =
            (struct nrm2_refused){status->refused[why], why, status->refused_major[why]};
    for (uint32_t i = 0; i < status->late_count; i++)
        late[i] = (struct nrm2_late){status->late[i].pid, status->late[i].path};
    reading_warn_totals(
        &(struct nrm2_totals){.lost = status->file.lost,
                              .mte_lost = status->mte_lost + status->file.limit_mte_lost,
                              .limited = status->file.full,
                              .limit_lost = status->file.limit_lost,
                              .limit_mte_lost = status->file.limit_mte_lost,
                              .limit_unnamed = status->file.limit_unnamed,
                              .missed = status->missed,
                              .spoiled = status->file.spoiled,
                              .whole_from = status->file.whole_from,
                              .wrapped = status->file.whole_from != 0,
                              .refusal_count = NRM2_REFUSALS,
                              .late_count = status->late_count,
                              .refusals = refusals,
                              .late = late},
        status->file.start_time);
}

const char *describe_bytes(char *text, uint64_t bytes)
{
    bool small = bytes < 1 << 20;
    snprintf(text, 32, "%.1f %s", (double)bytes / (small ? 1 << 10 : 1 << 20), small ? "KB" : "MB");
    return text;
}

const char *describe_file(char *text, const struct facility_file *file)
{
    snprintf(text, 64, "%s hooks (%s)", GROUPED(file->hooks),
             describe_bytes((char[32]){0}, file->bytes));
    return text;
}
