/* Reading bytes, and the list of damage. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "nrm2/reader/reader.h"

void nrm2_describe(struct nrm2_damage *damage, enum nrm2_damage_kind kind, uint64_t offset,
                   const char *format, ...)
{
    *damage = (struct nrm2_damage){.offset = offset, .kind = kind};
    FORMAT_ARGUMENTS(damage->text, sizeof damage->text, format);
}

bool nrm2_system_error(struct nrm2_damage *damage, uint64_t offset, int error)
{
    nrm2_describe(damage, NRM2_DAMAGE_SYSTEM, offset, "%s", strerror(error));
    damage->error = error;
    return false;
}

void nrm2_add_damage(struct nrm2_trace *trace, const struct nrm2_damage *damage)
{
    trace->info.complete = false;
    if (!ARRAY_ADD(trace->damage, trace->damage_count, *damage))
        trace->last_resort = *damage;
}

const struct nrm2_damage *nrm2_get_damage(const struct nrm2_trace *trace, size_t index)
{
    if (index < trace->damage_count)
        return &trace->damage[index];
    return index == trace->damage_count && trace->last_resort.kind ? &trace->last_resort : NULL;
}

bool nrm2_read_at(int fd, void *to, size_t size, uint64_t offset, struct nrm2_damage *why)
{
    for (size_t done = 0; done < size;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, (char *)to + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return nrm2_system_error(why, offset + done, errno);
        if (!got) {
            nrm2_describe(why, NRM2_DAMAGE_TRUNCATED, offset + done,
                          "the file became shorter while it was being read");
            return false;
        }
        done += got;
    }
    return true;
}
