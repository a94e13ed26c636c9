/*
 * The process's one mapping of direct lanes. Only the thread that is joining calls these.
 *
 * Other threads may be in the middle of a hook, so the lanes' addresses stay valid for ever. Each
 * recording uses those of the one before. A late thread cannot write into the new lanes, because
 * its restartable sequence finds that its stamp is out of date.
 *
 * No call here takes longer for larger lanes: their pages are mapped as hooks reach them, and the
 * recorder takes them away again when it ends.
 */
#include "api/marker/system.h"

#define ACCESS (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/* This outlives a fork, as the mapping does: a child may have lost the right to map the lanes. */
struct lanes swtrace_mapped;

static struct range {
    char *start;
    size_t size;
    bool holds_file;
} range;

/*
 * Under mlockall(MCL_FUTURE) the kernel would fill and lock a whole new mapping. So this maps one
 * page, unlocks it and then enlarges it.
 */
static char *map_unlocked(size_t size, int flags, long fd)
{
    char *page = map(NULL, MARKER_PAGE, ACCESS, flags, fd);
    if (page == MAP_FAILED)
        return page;
    syscall(SYS_munlock, page, (size_t)MARKER_PAGE);
    char *start =
        (char *)syscall(SYS_mremap, page, (size_t)MARKER_PAGE, size, (long)MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        syscall(SYS_munmap, page, (size_t)MARKER_PAGE);
    return start;
}

static void cover_range(void)
{
    if (range.holds_file)
        move_mapping(map_unlocked(range.size, ANONYMOUS, -1), range.size, range.start);
    range.holds_file = false;
}

/* Moves a file's new mapping into the range, or makes it the range if that is too small. */
static char *move_to_range(char *start, size_t size)
{
    if (start == MAP_FAILED)
        return start;
    if (size != range.size)
        cover_range();
    range.holds_file = true;
    if (size <= range.size)
        return move_mapping(start, size, range.start);
    range.size = size;
    return range.start = start;
}

void swtrace_forget_lanes(void)
{
    swtrace_mapped = (struct lanes){0};
    swtrace_semaphore.mapped = 0;
}

void swtrace_let_go(void)
{
    bool was_shared = swtrace_mapped.shared;
    if (!range.holds_file)
        return;
    swtrace_forget_lanes();
    if (was_shared) {
        /* A sandbox around a shared file need allow no more than mmap. */
        map(range.start, range.size, ACCESS, ANONYMOUS | MAP_FIXED, -1);
        /* No stamp holds a late thread back from a mailbox, so no lanes may come here again. */
        range = (struct range){0};
        return;
    }
    cover_range();
    map(&swtrace_identities, sizeof swtrace_identities, PROT_READ, ANONYMOUS | MAP_FIXED, -1);
}

bool swtrace_map_lanes(long fd, size_t front, size_t size)
{
    if (size < front + sizeof(struct direct))
        return false;
    char *start = move_to_range(
        front ? map(NULL, size, ACCESS, MAP_SHARED, fd) : map_unlocked(size, MAP_SHARED, fd), size);
    if (start == MAP_FAILED)
        return false;
    struct direct *header = (struct direct *)(start + front);
    struct lanes lanes = {.header = header,
                          .shared = front ? (struct shared *)start : NULL,
                          .facility_id = READ_ONCE(header->facility_id),
                          .cycle_scale = READ_ONCE(header->cycle_scale),
                          .cpus = READ_ONCE(header->cpus),
                          .section_size = READ_ONCE(header->section_size),
                          .sections = READ_ONCE(header->sections)};
    if (READ_ONCE(header->version) != DIRECT_VERSION || !lanes.cpus || lanes.cpus > NRM2_MAX_CPUS ||
        !lanes.sections || lanes.sections >= 1u << 24 ||
        lanes.section_size <= NRM2_MAX_HOOK + NRM2_THREAD_HOOK ||
        lanes.section_size > NRM2_MAX_SECTION ||
        front + direct_size(lanes.cpus, lanes.sections, lanes.section_size) > size)
        return false;
    swtrace_mapped = lanes;
    swtrace_semaphore.mapped = 1;
    return true;
}
