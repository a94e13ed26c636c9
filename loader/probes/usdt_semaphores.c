#include "loader/probes/usdt_semaphores.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "elf/probing/usdt_semaphores.h"
#include "loader/common/clock.h"
#include "loader/facility/scope.h"
#include "loader/processes/mapped_file.h"

#define WARNINGS_SHOWN 5
/* The kernel counts from the low byte upwards, and takes the highest bit for a sign. */
#define HIGH_BYTE 1
#define BITS 7
/* A dynamic linker maps a file's data some microseconds after its code. */
#define DATA_WAIT_US 500
#define DATA_WAITS 20

struct semaphore {
    uint64_t site, offset; /* in the file */
    int64_t distance;      /* in memory, from the site */
};

struct guarded_file {
    struct guarded_file *next;
    struct stat status;
    bool is_awaited; /* the command starts with this file, whose semaphores are not yet raised */
    size_t count;
    struct semaphore items[];
};

struct semaphores {
    struct facility *facility;
    struct guarded_file *files;
    pid_t command;
    uint64_t command_time; /* the command's mappings up to this time were served before they ran */
    uint8_t bit;
};

/* The worst is last. */
enum outcome {
    UNCHANGED,
    CHANGED,
    NOT_MAPPED,
    REFUSED,
};

/* Not by device, which differs between the mounts of one overlay. */
static struct guarded_file *find_file(const struct semaphores *semaphores, int located)
{
    struct stat status;
    struct guarded_file *file = fstat(located, &status) ? NULL : semaphores->files;
    while (file &&
           (file->status.st_ino != status.st_ino || file->status.st_size != status.st_size ||
            file->status.st_mtim.tv_sec != status.st_mtim.tv_sec ||
            file->status.st_mtim.tv_nsec != status.st_mtim.tv_nsec))
        file = file->next;
    return file;
}

static const struct maps_entry *entry_at(const struct maps *maps, uint64_t address)
{
    for (const struct maps_entry *entry = maps->entries; entry < maps->entries + maps->count;
         entry++) {
        if (address >= entry->start && address < entry->end)
            return entry;
    }
    return NULL;
}

static enum outcome set_bit(pid_t pid, uint64_t address, uint8_t bit, bool on)
{
    uint8_t byte;
    struct iovec here = {&byte, 1}, there = {(void *)address, 1}; // NOLINT(*-no-int-to-ptr)
    if (process_vm_readv(pid, &here, 1, &there, 1, 0) == 1) {
        if (!!(byte & bit) == on)
            return UNCHANGED;
        byte ^= bit;
        if (process_vm_writev(pid, &here, 1, &there, 1, 0) == 1)
            return CHANGED;
    }
    return errno == EFAULT ? NOT_MAPPED : REFUSED;
}

/* Writes only where the process maps the semaphore's own offset of the file. */
static enum outcome set_in(const struct semaphores *semaphores, const struct guarded_file *file,
                           const struct executable *mapping, bool on)
{
    struct maps maps;
    if (read_maps((pid_t)mapping->pid, &maps))
        return REFUSED;
    enum outcome worst = UNCHANGED;
    for (const struct semaphore *item = file->items; item < file->items + file->count; item++) {
        if (item->site - mapping->offset >= mapping->size)
            continue;
        uint64_t site = mapping->address + item->site - mapping->offset;
        uint64_t address = site + item->distance;
        const struct maps_entry *code = entry_at(&maps, site), *data = entry_at(&maps, address);
        enum outcome outcome = !code || strcmp(code->path, mapping->path) != 0 ? REFUSED
                               : !data || data->inode != code->inode ||
                                       address - data->start + data->offset != item->offset
                                   ? NOT_MAPPED
                                   : set_bit(live_thread((pid_t)mapping->pid), address + HIGH_BYTE,
                                             semaphores->bit, on);
        worst = MAX(outcome, worst);
    }
    maps_free(&maps);
    return worst;
}

struct sweep {
    struct semaphores *semaphores;
    bool on, of_command;
    size_t refused;
};

static void sweep_mapping(const struct executable *mapping, void *context)
{
    struct sweep *sweep = context;
    SCOPED_FD located = mapping->pid == (uint32_t)getpid()
                            ? -1
                            : mapped_file_locate(sweep->semaphores->facility, mapping);
    struct guarded_file *file = located < 0 ? NULL : find_file(sweep->semaphores, located);
    if (!file)
        return;
    enum outcome outcome = set_in(sweep->semaphores, file, mapping, sweep->on);
    sweep->refused += outcome == REFUSED;
    if (sweep->of_command && outcome <= CHANGED)
        file->is_awaited = false;
}

static void warn(const struct target *target, const struct usdt_probe *probe, const char *problem,
                 size_t *warnings)
{
    char name[USDT_NAME_MAX];
    usdt_full_name(probe, name);
    if ((*warnings)++ < WARNINGS_SHOWN)
        probes_warn(target->probes, "%.100s in %.80s: %s", name, basename(target->path), problem);
}

static bool is_of_command(const struct target *target)
{
    const struct command_files *command = &target->probes->command;
    for (size_t i = 0; i < command->count; i++) {
        if (!strcmp(command->paths[i], target->path))
            return true;
    }
    return false;
}

/* Returns any probe whose semaphore the recorder must raise, or NULL if there is none. */
static const struct usdt_probe *describe(const struct target *target, struct guarded_file *file)
{
    const struct usdt_probe *probes, *example = NULL;
    size_t warnings = 0;
    for (size_t i = 0, count = usdt_probes(target->binary, &probes); i < count; i++) {
        if (target->usdt[i] && probes[i].problem)
            warn(target, &probes[i], probes[i].problem, &warnings);
        if (!target->usdt[i] || !semaphore_is_miscounted(target->binary, &probes[i]))
            continue;
        example = &probes[i];
        file->items[file->count++] = (struct semaphore){example->offset, example->semaphore_offset,
                                                        example->semaphore_distance};
    }
    file->is_awaited = is_of_command(target);
    return fstat(target->fd, &file->status) ? NULL : example;
}

int semaphores_add(struct semaphores **semaphores, const struct target *target)
{
    struct facility *facility = target->probes->facility;
    struct guarded_file *file = calloc(1, sizeof *file + target->usdt_count * sizeof *file->items);
    const struct usdt_probe *example = file ? describe(target, file) : NULL;
    if (example && !*semaphores && (*semaphores = malloc(sizeof **semaphores)))
        **semaphores = (struct semaphores){facility, .bit = 1 << facility->state->entry % BITS};
    if (!example || !*semaphores) {
        int status = file && !example ? 0 : loader_fail(ENOMEM, "out of memory");
        free(file);
        return status;
    }
    file->next = (*semaphores)->files;
    (*semaphores)->files = file;
    struct sweep sweep = {*semaphores, .on = true};
    scope_each_executable(facility, sweep_mapping, &sweep);
    if (sweep.refused)
        warn(target, example,
             "it does not fire, since the kernel would misplace its semaphore and the recorder may "
             "not raise it; that needs CAP_SYS_PTRACE",
             &(size_t){0});
    else if (!file->is_awaited && target->probes->command.count && !target->probes->is_attached)
        warn(target, example,
             "it fires only some milliseconds after the file is loaded, since the kernel would "
             "misplace its semaphore; link with -z separate-loadable-segments, or run it directly",
             &(size_t){0});
    return 0;
}

bool semaphores_await_command(const struct semaphores *semaphores)
{
    const struct guarded_file *file = semaphores ? semaphores->files : NULL;
    while (file && !file->is_awaited)
        file = file->next;
    return file;
}

bool semaphores_raise_in_command(void *context, pid_t pid)
{
    struct semaphores *semaphores = context;
    each_executable(pid, sweep_mapping, &(struct sweep){semaphores, true, true, 0});
    if (semaphores_await_command(semaphores))
        return false;
    semaphores->command = pid;
    semaphores->command_time = clock_now();
    return true;
}

bool semaphores_saw(struct semaphores *semaphores, const struct executable *mapping, int located)
{
    const struct guarded_file *file = semaphores ? find_file(semaphores, located) : NULL;
    if (!file || (mapping->pid == (uint32_t)semaphores->command &&
                  mapping->time <= semaphores->command_time))
        return true;
    enum outcome outcome;
    for (int waits = 0;
         (outcome = set_in(semaphores, file, mapping, true)) == NOT_MAPPED && waits < DATA_WAITS;
         waits++)
        usleep(DATA_WAIT_US);
    return outcome == UNCHANGED;
}

void semaphores_free(struct semaphores *semaphores)
{
    if (!semaphores)
        return;
    scope_each_executable(semaphores->facility, sweep_mapping,
                          &(struct sweep){.semaphores = semaphores});
    for (struct guarded_file *file; (file = semaphores->files); free(file))
        semaphores->files = file->next;
    free(semaphores);
}
