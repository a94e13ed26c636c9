/*
 * shared_stacks PIN...
 * Prints the name of each pinned BPF program that the kernel has compiled to use one stack for each
 * CPU. Only x86-64's code is recognized.
 */
#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* add %gs:OFFSET,%r9, with an absolute offset or one relative to the instruction. */
static const char absolute[] = "\x65\x4c\x03\x0c\x25", relative[] = "\x65\x4c\x03\x0d";

int main(int argc, char **argv)
{
    static char code[1 << 20];
    for (int i = 1; i < argc; i++) {
        struct bpf_prog_info info = {.jited_prog_len = sizeof code,
                                     .jited_prog_insns = (uintptr_t)code};
        uint32_t size = sizeof info;
        if (bpf_obj_get_info_by_fd(bpf_obj_get(argv[i]), &info, &size) || !info.jited_prog_insns ||
            !info.jited_prog_len || info.jited_prog_len > sizeof code) {
            fprintf(stderr, "cannot read the machine code of %s\n", argv[i]);
            return 1;
        }
        if (memmem(code, info.jited_prog_len, absolute, strlen(absolute)) ||
            memmem(code, info.jited_prog_len, relative, strlen(relative)))
            puts(info.name);
    }
    return 0;
}
