/* Writes each site of the named markers once, however often a process announces it. */
#include "bpf/common.h"

/* A site that is evicted from this map is merely written again. */
MAP(LRU_HASH, 0, 16384, 8, 1) known_sites SEC(".maps");

int copy_buffer(const struct claim *claim, uint32_t offset, uint32_t end, uint64_t list,
                uint32_t index);

static __always_inline bool write_site(const struct probe_site *site, uint64_t address,
                                       uint64_t ids)
{
    const uint64_t name_at = NRM2_HOOK_HEADER + 3 * 8;
    uint64_t file_at = name_at + 8 + nrm2_padded(site->name.size);
    uint32_t length = file_at + (site->file.address ? 8 + nrm2_padded(site->file.size) : 0);
    struct claim claim = {0};
    if (!lane_claim(&claim, LANE_MTE, nrm2_ids(ids >> 32, ids >> 32), length))
        return false;
    uint64_t *out = claim_at(&claim, 0);
    int failed = 1;
    if (out) {
        out[0] = nrm2_word(length, NRM2_TYPE_MIXED, NRM2_MAJOR_MTE, NRM2_MTE_SITE);
        out[1] = claim.time - SITE_LEAD_NS;
        out[2] = 2;
        out[3] = nrm2_site(site->number);
        out[4] = site->line;
        uint64_t list = address + __builtin_offsetof(struct probe_site, name);
        int at = copy_buffer(&claim, name_at, length, list, 0);
        if (at >= 0 && site->file.address)
            at = copy_buffer(&claim, at, length, list, 1);
        failed = at != (int)length;
        if (failed) {
            out[0] = nrm2_word(length, NRM2_TYPE_OPAQUE, NRM2_MAJOR_BOOK, 0);
            lane_count_loss();
        }
    }
    lane_commit(&claim);
    return !failed;
}

/* `address` is that of a struct probe_site in the current process. */
__noinline int learn_site(uint64_t address, uint64_t ids)
{
    struct probe_site site;
    if (bpf_probe_read_user(&site, sizeof site, (const void *)address) ||
        site.name.size > NRM2_MAX_BUFFER_SIZE || site.file.size > NRM2_MAX_BUFFER_SIZE)
        return lane_count_loss();

    /* The start time tells a process from an earlier one of the same ID and parent. */
    uint64_t process =
        lane_hash(bpf_get_current_task_btf()->group_leader->start_time) + (ids >> 32);
    uint64_t key = lane_hash(lane_hash(process) ^ site.copy) + site.number;
    uint8_t known = 1;
    if (!bpf_map_lookup_elem(&known_sites, &key) && write_site(&site, address, ids))
        bpf_map_update_elem(&known_sites, &key, &known, BPF_ANY);
    return 0;
}
