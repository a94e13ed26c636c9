/* The process's one mapping of direct lanes. Only the thread that is joining calls these. */
#include "api/marker/system.h"

/* Populating a page costs a third of a later fault. This limit bounds the wait to 12 ms. */
#define POPULATE_MAX (72 << 20)

/* This outlives a fork, as the mapping does: a child may have lost the right to map the lanes. */
struct lanes swtrace_mapped;

static size_t size_of(const struct lanes *lanes, size_t front)
{
    return front + direct_size(lanes->cpus, lanes->sections, lanes->section_size);
}

/* Other threads may be in the middle of a hook, so the addresses stay valid for ever. */
void swtrace_let_go(void)
{
    struct lanes old = swtrace_mapped;
    if (!old.header)
        return;
    swtrace_mapped = (struct lanes){0};
    size_t front = old.shared ? sizeof *old.shared : 0;
    map((char *)old.header - front, size_of(&old, front), PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
    swtrace_semaphore.mapped = 0;
}

bool swtrace_map_lanes(long fd, size_t front, size_t most)
{
    const int access = PROT_READ | PROT_WRITE;
    size_t size = front + sizeof(struct direct);
    char *start = size <= most ? map(NULL, size, access, MAP_SHARED, fd) : MAP_FAILED;
    if (start == MAP_FAILED)
        return false;
    const struct direct *header = (const struct direct *)(start + front);
    struct lanes lanes = {.facility_id = READ_ONCE(header->facility_id),
                          .cycle_scale = READ_ONCE(header->cycle_scale),
                          .cpus = READ_ONCE(header->cpus),
                          .section_size = READ_ONCE(header->section_size),
                          .sections = READ_ONCE(header->sections)};
    bool good = READ_ONCE(header->version) == DIRECT_VERSION && lanes.cpus <= NRM2_MAX_CPUS &&
                lanes.sections && lanes.sections < 1u << 24 &&
                lanes.section_size > NRM2_MAX_HOOK + NRM2_THREAD_HOOK &&
                lanes.section_size <= NRM2_MAX_SECTION && size_of(&lanes, front) <= most;
    syscall(SYS_munmap, start, size);
    size = size_of(&lanes, front);
    start =
        good ? map(NULL, size, access, MAP_SHARED | (size <= POPULATE_MAX ? MAP_POPULATE : 0), fd)
             : MAP_FAILED;
    if (start == MAP_FAILED)
        return false;
    lanes.header = (struct direct *)(start + front);
    lanes.shared = front ? (struct shared *)start : NULL;
    swtrace_mapped = lanes;
    swtrace_semaphore.mapped = 1;
    return true;
}
