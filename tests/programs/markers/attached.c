/*
 * attached PIN...   prints the kind and the ID of each pinned link, program and map
 * attached          reads such lines, and prints those that the kernel still has
 */
#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    int (*next_id)(__u32, __u32 *);
} kinds[] = {{"link_id:", bpf_link_get_next_id},
             {"prog_id:", bpf_prog_get_next_id},
             {"map_id:", bpf_map_get_next_id}};

static void list(FILE *lines)
{
    for (char line[256]; fgets(line, sizeof line, lines);) {
        for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
            size_t length = strlen(kinds[i].name);
            if (strncmp(line, kinds[i].name, length) != 0)
                continue;
            __u32 id = strtoul(line + length, NULL, 10), next;
            if (!kinds[i].next_id(id - 1, &next) && next == id)
                fputs(line, stdout);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc == 1)
        list(stdin);
    for (int i = 1; i < argc; i++) {
        char path[64];
        int fd = bpf_obj_get(argv[i]);
        snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
        FILE *facts = fopen(path, "r");
        if (facts) {
            list(facts);
            fclose(facts);
            close(fd);
        }
    }
    return 0;
}
