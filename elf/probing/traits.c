#include "elf/probing/traits.h"

#include <string.h>

#include "elf/internal.h"

bool binary_is_go(struct binary *binary)
{
    GElf_Shdr header;
    return binary_section(binary, ".go.buildinfo", &header) ||
           binary_section(binary, ".gopclntab", &header) ||
           binary_section(binary, ".note.go.buildid", &header);
}

bool binary_needs(struct binary *binary, const char *prefix)
{
    GElf_Shdr header;
    Elf_Data *data =
        binary_section_data(binary_section(binary, ".dynamic", &header), BINARY_SMALL_TABLE_MAX);
    if (!data)
        return false;
    struct strings names = binary_strings(binary, header.sh_link);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == DT_NEEDED &&
            !strncmp(string_at(names, entry.d_un.d_val), prefix, strlen(prefix)))
            return true;
    return false;
}
