/*
 * Lists the inodes behind a thread's mappings. On overlayfs these are the inodes in its layers,
 * which uprobes belong to and which no system call shows.
 */
#include "bpf/common.h"

#define MINOR_BITS 20 /* of a device number inside the kernel */

/* Never attached for long: the loader reads it, for one thread. */
SEC("iter/task_vma")
int list_inodes(struct bpf_iter__task_vma *context)
{
    struct vm_area_struct *mapping = context->vma;
    struct file *file = mapping ? mapping->vm_file : NULL;
    if (!file)
        return 0;
    uint32_t device = file->f_inode->i_sb->s_dev;
    struct mapped_inode found = {mapping->vm_start, mapping->vm_end, file->f_inode->i_ino,
                                 device >> MINOR_BITS, device % (1u << MINOR_BITS)};
    bpf_seq_write(context->meta->seq, &found, sizeof found);
    return 0;
}
