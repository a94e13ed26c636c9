/* Finding the call that a return address follows. */
#include <Zydis/Zydis.h>

#include "elf/unwind/cfi.h"

#define CALL_SIZE_MAX 7 /* without prefixes */
#define DIRECT_CALL_SIZE 5

/* A PLT entry starts with a jump through the GOT, at most after an endbr64 and a bnd prefix. */
static bool is_plt_entry(struct binary *binary, uint64_t offset)
{
    uint8_t code[7];
    if (!binary_read(binary, offset, code, sizeof(code)))
        return false;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) != 0 ? 0 : 4;
    at += code[at] == 0xf2;
    return code[at] == 0xff && code[at + 1] == 0x25;
}

static enum cfi_call direct_call_of(struct binary *binary, uint64_t address)
{
    struct cfi_entry entry;
    uint64_t offset;
    if (!binary_offset_of(binary, address, &offset))
        return CFI_NO_CALL;
    if (is_plt_entry(binary, offset))
        return CFI_CALL_THROUGH_PLT;
    return cfi_find(binary, address, &entry) ? CFI_CALL_OF_CODE_WITH_RULES : CFI_OTHER_CALL;
}

/* Instructions cannot be decoded backwards, so each size is tried. */
enum cfi_call cfi_call_before(struct binary *binary, uint64_t offset)
{
    uint8_t code[CALL_SIZE_MAX];
    uint64_t address;
    if (!binary_is_x86_64(binary))
        return CFI_OTHER_CALL;
    if (!binary_address_of(binary, offset - 1, &address) ||
        !binary_read(binary, offset - sizeof(code), code, sizeof(code)))
        return CFI_NO_CALL;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    enum cfi_call call = CFI_NO_CALL;
    for (size_t size = 2; size <= sizeof(code); size++) {
        ZydisDecodedInstruction instruction;
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code + sizeof(code) - size,
                                                        size, &instruction)) ||
            instruction.mnemonic != ZYDIS_MNEMONIC_CALL || instruction.length != size)
            continue;
        if (!instruction.raw.imm[0].is_relative)
            call = CFI_OTHER_CALL;
        else if (size == DIRECT_CALL_SIZE)
            return direct_call_of(binary, address + 1 + instruction.raw.imm[0].value.u);
    }
    return call;
}
