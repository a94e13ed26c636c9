#include "post/export/text.h"

#include "nrm2/format.h"
#include "nrm2/util.h"

const char *export_hex(char to[EXPORT_TEXT_SIZE], struct nrm2_buffer buffer)
{
    const uint8_t *bytes = buffer.data;
    char *at = to;
    for (size_t i = 0; i < MIN(buffer.size, NRM2_MAX_BUFFER_SIZE); i++) {
        *at++ = "0123456789abcdef"[bytes[i] >> 4];
        *at++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *at = 0;
    return to;
}

const char *export_buffer(char to[EXPORT_TEXT_SIZE], struct nrm2_buffer buffer)
{
    char raw[NRM2_MAX_BUFFER_SIZE + 1];
    size_t size = MIN(buffer.size, NRM2_MAX_BUFFER_SIZE);
    *(char *)mempcpy(raw, buffer.data, size) = 0;
    return strlen(raw) + 1 < size ? export_hex(to, buffer) : export_text(to, raw);
}
