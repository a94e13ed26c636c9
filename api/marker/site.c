#include "api/marker/site.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <time.h>

/*
 * Copies of the library in one process cannot see each other. But each has thread-local storage,
 * for which the dynamic linker gives it a small number that no other loaded file has. That is the
 * upper part of a site's number. The lowest and highest such parts are left to the recorder.
 */
#define SERIAL_BITS 18
#define LAST_PREFIX ((1u << (NRM2_SITE_BITS - SERIAL_BITS)) - 2)

static uint64_t copy;
static size_t prefix;
static uint64_t serials;

static int find_prefix(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)&copy - file->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            prefix = file->dlpi_tls_modid + 1;
            return 1;
        }
    }
    return 0;
}

/* The search takes the dynamic linker's lock, so a marker searches only if it runs before this. */
static __attribute__((constructor(101))) void identify_copy(void)
{
    if (__atomic_load_n(&copy, __ATOMIC_ACQUIRE))
        return;
    int saved_errno = errno;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    dl_iterate_phdr(find_prefix, NULL);
    __atomic_store_n(&copy, time.tv_sec * 1000000000ull + time.tv_nsec, __ATOMIC_RELEASE);
    errno = saved_errno;
}

/* Threads and signal handlers may race here. They store the same sizes, and one number wins. */
static uint32_t give_number(struct swtrace_site *site)
{
    uint64_t serial = __atomic_add_fetch(&serials, 1, __ATOMIC_RELAXED);
    if (serial >> SERIAL_BITS || !prefix || prefix > LAST_PREFIX)
        return 0;
    WRITE_ONCE(site->name_size, site->name ? strnlen(site->name, NRM2_MAX_BUFFER_SIZE) : 0);
    WRITE_ONCE(site->file_size, site->file ? strnlen(site->file, NRM2_MAX_BUFFER_SIZE) : 0);
    uint32_t number = prefix << SERIAL_BITS | serial, other = 0;
    return __atomic_compare_exchange_n(&site->number, &other, number, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE)
               ? number
               : other;
}

bool swtrace_site_describe(struct swtrace_site *site, struct probe_site *description)
{
    identify_copy();
    uint32_t number = __atomic_load_n(&site->number, __ATOMIC_ACQUIRE);
    if (!number && !(number = give_number(site)))
        return false;
    *description = (struct probe_site){copy,
                                       number,
                                       site->line,
                                       {READ_ONCE(site->name_size), (uintptr_t)site->name},
                                       {READ_ONCE(site->file_size), (uintptr_t)site->file}};
    make_resident(&description->name);
    make_resident(&description->file);
    return true;
}

void swtrace_site_announce(struct swtrace_site *site, const struct probe_site *description)
{
    struct thread *thread = this_thread();
    uint64_t stamp = READ_ONCE(thread->stamp);
    bool settled = thread->route == ROUTE_DIRECT && stamp != UINT64_MAX;
    if (settled && site_is_announced(site, stamp))
        return;
    struct shared *shared = swtrace_thread_shared(thread);
    if (shared && !swtrace_shared_site(shared, description))
        return;
    if (settled && !shared)
        swtrace_tell(PROBE_SITE, 0, (uintptr_t)description);
    /* So that the hook cannot seem older than its site. */
    thread->clock = &swtrace_no_clock;
    if (settled)
        __atomic_store_n(&site->stamp, stamp, __ATOMIC_RELEASE);
}
