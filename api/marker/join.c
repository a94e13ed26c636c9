/*
 * Works out which facility wants this process.
 *
 * The semaphore says only that somebody listens. The registry lists the facilities, and its
 * generation moves whenever the answer may have changed. The process then says hello through the
 * trap, and each facility that is attached to this copy of the library leaves a verdict.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "api/marker/system.h"

#define PATH_ROOM (HOME_MAX + FACILITY_NAME_MAX + 32)

struct settings swtrace_settings;
struct process swtrace_process;
struct registry_page swtrace_registry;
const uint8_t *swtrace_fast_gate = swtrace_all_closed;

/* These outlive a fork, as the mappings do. */
static struct stat registry_file;
static uint64_t joins;

bool swtrace_map_registry(void)
{
    char path[PATH_ROOM];
    stpcpy(stpcpy(path, swtrace_settings.home), "/" REGISTRY_FILE);
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    /* Whoever owns the file could shorten it and so crash this process. */
    struct stat file;
    bool good = !syscall(SYS_newfstatat, fd, "", &file, AT_EMPTY_PATH) && S_ISREG(file.st_mode) &&
                file.st_size >= (off_t)sizeof(struct registry) &&
                (!file.st_uid || file.st_uid == syscall(SYS_geteuid));
    if (good && (file.st_ino != registry_file.st_ino || file.st_dev != registry_file.st_dev)) {
        good = map(&swtrace_registry, sizeof(struct registry), PROT_READ, MAP_SHARED | MAP_FIXED,
                   fd) != MAP_FAILED;
        if (good)
            registry_file = file;
    }
    syscall(SYS_close, fd);
    return good && READ_ONCE(swtrace_registry.registry.version) == REGISTRY_VERSION;
}

static long open_pin(const struct registry_entry *entry, const char *pin, uint32_t flags)
{
    char path[PATH_ROOM], *end = stpcpy(stpcpy(path, swtrace_settings.home), "/");
    for (int i = 0; i < FACILITY_NAME_MAX && READ_ONCE(entry->name[i]); i++)
        *end++ = entry->name[i];
    stpcpy(stpcpy(end, "/" PINS_FOLDER "/"), pin);
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.pathname = (uintptr_t)path;
    request.file_flags = flags;
    return syscall(SYS_bpf, BPF_OBJ_GET, &request, sizeof request);
}

/* A facility that cannot be asked may want the process, so it counts as asking for the trap. */
static enum verdict read_verdict(const struct registry_entry *entry, uint64_t token)
{
    long fd = open_pin(entry, VERDICTS_PIN, BPF_F_RDONLY);
    if (fd < 0)
        return VERDICT_TRAP;
    uint64_t verdict = VERDICT_NONE;
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.map_fd = fd;
    request.key = (uintptr_t)&token;
    request.value = (uintptr_t)&verdict;
    if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &request, sizeof request) && errno != ENOENT)
        verdict = VERDICT_TRAP;
    syscall(SYS_close, fd);
    return verdict;
}

static bool map_lanes(const struct registry_entry *entry)
{
    uint64_t id = READ_ONCE(entry->facility_id);
    if (swtrace_mapped.header && swtrace_mapped.facility_id == id)
        return true;
    swtrace_let_go();
    long fd = open_pin(entry, DIRECT_PIN, 0);
    if (fd < 0)
        return false;
    /* The kernel refuses a mapping larger than the map, which checks the sizes in its header. */
    if (swtrace_map_lanes(fd, 0, SIZE_MAX) && swtrace_mapped.facility_id != id)
        swtrace_let_go();
    syscall(SYS_close, fd);
    return swtrace_mapped.header;
}

bool swtrace_confined(void)
{
    return !swtrace_settings.despite_seccomp &&
           syscall(SYS_prctl, PR_GET_SECCOMP, 0L, 0L, 0L, 0L) != 0;
}

/* `silent` gets a bit for each facility that listens and gave no verdict. */
static enum route choose_route(struct process *process, uint32_t *silent)
{
    const struct registry *registry = &swtrace_registry.registry;
    bool can_ask = swtrace_settings.read && !swtrace_settings.trap_only && !swtrace_confined() &&
                   swtrace_map_registry() &&
                   !syscall(SYS_madvise, process, sizeof *process, MADV_WIPEONFORK);
    /* Read first: a change from here on makes the next hook join again. */
    process->generation = __atomic_load_n(&registry->generation, __ATOMIC_ACQUIRE);
    *silent = can_ask ? 0 : UINT32_MAX;
    if (!can_ask)
        return ROUTE_TRAP;

    process->token = lane_hash(lane_hash(syscall(SYS_getpid)) ^ (uintptr_t)process) +
                     lane_hash(clock_ns(CLOCK_MONOTONIC));
    const struct registry_entry *direct = NULL;
    int hellos = 0, answers = 0, wanting = 0;
    bool mapped_is_alive = swtrace_mapped.shared;
    for (int i = 0; i < REGISTRY_ENTRIES; i++) {
        const struct registry_entry *entry = &registry->entries[i];
        mapped_is_alive |= READ_ONCE(entry->facility_id) == swtrace_mapped.facility_id;
        if (!READ_ONCE(entry->listening))
            continue;
        if (!hellos++)
            swtrace_tell(PROBE_PROCESS_HELLO, 0, process->token);
        enum verdict verdict = read_verdict(entry, process->token);
        *silent |= (uint32_t)(verdict == VERDICT_NONE) << i;
        answers += verdict != VERDICT_NONE;
        wanting += verdict > VERDICT_OUTSIDE;
        if (verdict == VERDICT_DIRECT && !swtrace_mapped.shared)
            direct = entry;
    }
    if (!mapped_is_alive)
        swtrace_let_go();

    /* With no answer, the semaphore is somebody else's, such as bpftrace's. */
    if (!answers || wanting > 1 || (wanting && !(direct && map_lanes(direct))))
        return ROUTE_TRAP;
    swtrace_tell(PROBE_SETTLED, 0, registry->id);
    return wanting ? ROUTE_DIRECT : ROUTE_NOWHERE;
}

uint32_t swtrace_join(void)
{
    struct process *process = &swtrace_process;
    if (__atomic_exchange_n(&process->joining, 1, __ATOMIC_ACQUIRE))
        return UINT32_MAX;
    __atomic_store_n(&process->epoch, 0, __ATOMIC_RELAXED);
    WRITE_ONCE(process->bystander, false);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (swtrace_mapped.shared && READ_ONCE(swtrace_mapped.shared->ended))
        swtrace_let_go();
    uint32_t silent = UINT32_MAX;
    process->semaphore = swtrace_semaphore.semaphore;
    process->generation = READ_ONCE(swtrace_registry.registry.generation);
    /* Without a probe there is nobody to ask. */
    process->route = swtrace_mapped.shared && !process->semaphore ? ROUTE_NOWHERE
                                                                  : choose_route(process, &silent);
    process->lanes = swtrace_mapped;
    bool direct_only = process->route == (process->lanes.shared ? ROUTE_NOWHERE : ROUTE_DIRECT);
    __atomic_store_n(&swtrace_fast_gate,
                     direct_only && swtrace_has_static_tls() ? process->lanes.header->open
                                                             : swtrace_all_closed,
                     __ATOMIC_RELEASE);
    __atomic_store_n(&process->bystander, process->route == ROUTE_NOWHERE && !direct_only,
                     __ATOMIC_RELEASE);
    __atomic_store_n(&process->epoch, (joins++ % 0xFFFFFE + 1) << 40, __ATOMIC_RELEASE);
    __atomic_store_n(&process->joining, 0, __ATOMIC_RELEASE);
    return silent;
}
